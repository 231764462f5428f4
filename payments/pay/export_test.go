package pay

// DistrustLagAtOnce ends the grace that a used nonce gets to show its receipt.
func (w *Wallet) DistrustLagAtOnce() { w.replacedAfter = 0 }
