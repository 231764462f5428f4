package pay

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/padlock-kit/padlock/payments"
	"github.com/padlock-kit/padlock/payments/internal/node"
)

// Wallet pays one bill from one account.
type Wallet struct {
	Address common.Address
	bill    Bill
	key     *ecdsa.PrivateKey
	node    *node.Client

	replacedAfter time.Duration
}

// Connect checks that the node at rpcURL, or else the network's public one, is on
// the bill's chain.
func Connect(ctx context.Context, rpcURL string, bill Bill, key *ecdsa.PrivateKey) (*Wallet, error) {
	network := bill.network()
	client, err := node.New(cmp.Or(rpcURL, network.RPCURL))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadNode, err)
	}
	id, err := client.ChainID(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadNode, err)
	}
	if id != network.ChainID {
		return nil, fmt.Errorf("%w: the node is on chain %d, and the daemon asks for payment on %s (%d)",
			ErrBadNode, id, network.Name, network.ChainID)
	}
	return &Wallet{
		Address: crypto.PubkeyToAddress(key.PublicKey), bill: bill, key: key, node: client,
		replacedAfter: replacedAfter,
	}, nil
}

// Prove returns the proof string for a payment of the bill that key has made.
func Prove(key *ecdsa.PrivateKey, bill Bill, txHash common.Hash) (string, error) {
	if !bill.Bound {
		return txHash.Hex(), nil
	}
	proof, err := payments.SignProof(key, bill.network().ChainID, bill.Recipient, txHash)
	return proof.Text(), err
}

// tokenCall is the argument of eth_call and eth_estimateGas.
type tokenCall struct {
	From common.Address `json:"from"`
	To   common.Address `json:"to"`
	Data hexutil.Bytes  `json:"data"`
}

func (w *Wallet) call(signature string, words ...common.Hash) tokenCall {
	data := slices.Clip(crypto.Keccak256([]byte(signature))[:4])
	for _, word := range words {
		data = append(data, word[:]...)
	}
	return tokenCall{From: w.Address, To: w.bill.Token, Data: data}
}

// Prepare signs a transfer and sends nothing. It also returns the most, in wei,
// that the gas and Base's L1 data fee can cost, and fails if that is over maxFee.
func (w *Wallet) Prepare(ctx context.Context, maxFee *big.Int) (Transfer, *big.Int, error) {
	if err := w.checkUSDC(ctx); err != nil {
		return Transfer{}, nil, err
	}
	unsigned, err := w.draft(ctx)
	if err != nil {
		return Transfer{}, nil, err
	}
	tx, err := types.SignNewTx(w.key, types.NewLondonSigner(unsigned.ChainID), unsigned)
	if err != nil {
		return Transfer{}, nil, err
	}
	transfer := Transfer{
		Bill: w.bill, Payer: w.Address, TxHash: tx.Hash(), Status: Unfinished, CreatedAt: time.Now().Unix(),
	}
	if transfer.Raw, err = tx.MarshalBinary(); err != nil {
		return Transfer{}, nil, err
	}
	fee, err := w.l1Fee(ctx, transfer.Raw)
	if err != nil {
		return Transfer{}, nil, err
	}
	fee.Add(fee, tx.Cost())
	if err := w.checkFee(ctx, fee, maxFee); err != nil {
		return Transfer{}, nil, err
	}
	transfer.Proof, err = Prove(w.key, w.bill, tx.Hash())
	return transfer, fee, err
}

// gasPriceOracle is the contract that every OP Stack chain has at this address.
const gasPriceOracle = "0x420000000000000000000000000000000000000F"

// l1Fee returns what Base charges, beside gas, to publish a transaction on Ethereum. The oracle
// allows for a signature of its own, so a signed transaction gives a little to spare.
func (w *Wallet) l1Fee(ctx context.Context, raw []byte) (*big.Int, error) {
	const word = common.HashLength
	call := w.call("getL1Fee(bytes)", common.BigToHash(big.NewInt(word)), common.BigToHash(big.NewInt(int64(len(raw)))))
	call.To = common.HexToAddress(gasPriceOracle)
	call.Data = append(call.Data, common.RightPadBytes(raw, (len(raw)+word-1)/word*word)...)
	fee, err := node.Require[hexutil.Bytes](ctx, w.node, "eth_call", call, "latest")
	if err != nil {
		return nil, err
	}
	return new(big.Int).SetBytes(*fee), nil
}

func (w *Wallet) checkUSDC(ctx context.Context) error {
	word, err := node.Require[hexutil.Bytes](ctx, w.node, "eth_call",
		w.call("balanceOf(address)", common.BytesToHash(w.Address[:])), "latest")
	if err != nil {
		return err
	}
	if balance := new(big.Int).SetBytes(*word); balance.Cmp(big.NewInt(w.bill.Units)) < 0 {
		return fmt.Errorf("%s holds %s USDC on %s and needs %s; fund it first", w.Address,
			payments.FormatUnits(balance, payments.USDCDecimals), w.bill.Network, payments.FormatUSDC(w.bill.Units))
	}
	return nil
}

func (w *Wallet) checkFee(ctx context.Context, fee, maxFee *big.Int) error {
	ether := func(wei *big.Int) string { return payments.FormatUnits(wei, EtherDecimals) }
	if fee.Cmp(maxFee) > 0 {
		return fmt.Errorf("fees could cost %s ETH, which is over the cap of %s; %w",
			ether(fee), ether(maxFee), ErrOverFee)
	}
	balance, err := node.Require[hexutil.Big](ctx, w.node, "eth_getBalance", w.Address, "latest")
	if err == nil && balance.ToInt().Cmp(fee) < 0 {
		err = fmt.Errorf("%s holds %s ETH on %s and needs %s for gas and the L1 data fee; fund it first",
			w.Address, ether(balance.ToInt()), w.bill.Network, ether(fee))
	}
	return err
}

func (w *Wallet) draft(ctx context.Context) (*types.DynamicFeeTx, error) {
	call := w.call("transfer(address,uint256)", common.BytesToHash(w.bill.Recipient[:]),
		common.BigToHash(big.NewInt(w.bill.Units)))
	gas, err := node.Require[hexutil.Uint64](ctx, w.node, "eth_estimateGas", call)
	if err != nil {
		return nil, err
	}
	nonce, err := w.nonce(ctx, "pending")
	if err != nil {
		return nil, err
	}
	tip, err := node.Require[hexutil.Big](ctx, w.node, "eth_maxPriorityFeePerGas")
	if err != nil {
		return nil, err
	}
	head, err := w.node.Block(ctx, "latest")
	if err != nil {
		return nil, err
	}
	if head == nil || head.BaseFee == nil {
		return nil, node.Odd("no base fee")
	}
	// The base fee may double, and the gas grow by half if the recipient's balance
	// is emptied meanwhile. What is not used is not charged.
	feeCap := new(big.Int).Lsh(head.BaseFee.ToInt(), 1)
	return &types.DynamicFeeTx{
		ChainID: new(big.Int).SetUint64(w.bill.network().ChainID), Nonce: nonce, To: &call.To, Data: call.Data,
		Gas: uint64(*gas + *gas/2), GasTipCap: tip.ToInt(), GasFeeCap: feeCap.Add(feeCap, tip.ToInt()),
	}, nil
}

func (w *Wallet) nonce(ctx context.Context, tag string) (uint64, error) {
	count, err := node.Require[hexutil.Uint64](ctx, w.node, "eth_getTransactionCount", w.Address, tag)
	if err != nil {
		return 0, err
	}
	return uint64(*count), nil
}
