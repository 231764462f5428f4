package node

import (
	"context"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
)

// Receipt is the part of a receipt that a payment depends on. go-ethereum's own
// type will not do: it reads a missing status as a revert.
type Receipt struct {
	TxHash      common.Hash     `json:"transactionHash"`
	BlockHash   *common.Hash    `json:"blockHash"`
	BlockNumber *hexutil.Uint64 `json:"blockNumber"`
	Status      *hexutil.Uint64 `json:"status"`
	Logs        []Log           `json:"logs"`
}

// Log is an event that a contract emitted.
type Log struct {
	Address common.Address `json:"address"`
	Topics  []common.Hash  `json:"topics"`
	Data    hexutil.Bytes  `json:"data"`
	Removed bool           `json:"removed"`
}

// InBlock is false for a preconfirmation, which Base gives a zero block hash.
func (r *Receipt) InBlock() bool {
	return r.BlockNumber != nil && r.BlockHash != nil && *r.BlockHash != common.Hash{}
}

// Succeeded is false for a transaction that reverted.
func (r *Receipt) Succeeded() bool { return *r.Status == 1 }

// Receipt returns nil if the node has none for the hash.
func (c *Client) Receipt(ctx context.Context, hash common.Hash) (*Receipt, error) {
	receipt, err := Call[Receipt](ctx, c, "eth_getTransactionReceipt", hash)
	switch {
	case receipt == nil:
		return nil, err
	case receipt.TxHash != hash:
		return nil, Odd("the receipt of another transaction")
	case receipt.InBlock() && (receipt.Status == nil || *receipt.Status > 1 || receipt.Logs == nil):
		return nil, Odd("a receipt that lacks its status or logs")
	}
	return receipt, nil
}

// Block is a header as the node states it. Hash is not recomputed, since any
// field that Base adds to its headers would change the result.
type Block struct {
	Hash    *common.Hash    `json:"hash"`
	Number  *hexutil.Uint64 `json:"number"`
	Time    *hexutil.Uint64 `json:"timestamp"`
	BaseFee *hexutil.Big    `json:"baseFeePerGas"`
}

// Block returns the canonical block with this tag or hexadecimal number, or nil
// if there is none yet. Only its BaseFee may be nil.
func (c *Client) Block(ctx context.Context, tag string) (*Block, error) {
	block, err := Call[Block](ctx, c, "eth_getBlockByNumber", tag, false)
	if block != nil && (block.Hash == nil || block.Number == nil || block.Time == nil) {
		return nil, Odd("a block that lacks its hash, number or time")
	}
	return block, err
}
