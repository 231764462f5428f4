// Package paytest is a small fake Base node on loopback, for tests. It can do
// what a simulated chain cannot: preconfirm, lag and fail.
package paytest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"math/big"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/padlock-kit/padlock/payments"
)

const (
	// Wallet is an address to be paid.
	Wallet = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"
	// APIKey is part of every node's URL, and must appear in no output.
	APIKey = "k3y-0f-the-n0de"
)

// Receipt is a node's answer about a transaction. Tests alter its fields.
type Receipt struct {
	TxHash      common.Hash     `json:"transactionHash"`
	BlockHash   *common.Hash    `json:"blockHash"`
	BlockNumber *hexutil.Uint64 `json:"blockNumber"`
	Status      *hexutil.Uint64 `json:"status"`
	Logs        []Log           `json:"logs"`
}

// Log is an event in a [Receipt].
type Log struct {
	Address common.Address `json:"address"`
	Topics  []common.Hash  `json:"topics"`
	Data    hexutil.Bytes  `json:"data"`
	Removed bool           `json:"removed"`
}

// Block is a node's answer about a block.
type Block struct {
	Hash    *common.Hash    `json:"hash"`
	Number  *hexutil.Uint64 `json:"number"`
	Time    *hexutil.Uint64 `json:"timestamp"`
	BaseFee *hexutil.Big    `json:"baseFeePerGas"`
}

// State is all that a node knows.
type State struct {
	ChainID uint64
	Nonce   uint64 // of every account
	// Results are fixed answers, by method or, for eth_call, by the contract's address in lower case.
	Results  map[string]string
	Receipts map[common.Hash]*Receipt
	Pool     map[common.Hash]bool // transactions that are known and not mined
	Blocks   map[string]*Block    // by hexadecimal number or tag
	Calls    map[string]int       // by method
	Fault    http.HandlerFunc     // if set, answers every request
}

// Node serves a [State] until the test ends.
type Node struct {
	URL   string
	mutex sync.Mutex
	state State
}

// Start returns a node of chain 8453 that has no blocks.
func Start(t testing.TB) *Node {
	n := &Node{state: State{
		ChainID: 8453, Receipts: map[common.Hash]*Receipt{}, Pool: map[common.Hash]bool{},
		Blocks: map[string]*Block{}, Calls: map[string]int{},
	}}
	server := httptest.NewServer(http.HandlerFunc(n.serve))
	t.Cleanup(server.Close)
	n.URL = server.URL + "/v2/" + APIKey
	return n
}

// With reads or changes the state while no request does.
func (n *Node) With(use func(*State)) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	use(&n.state)
}

// Transfer is the log of a USDC transfer to [Wallet].
func Transfer(payer common.Address, units int64) Log {
	base, _ := payments.NetworkNamed("base")
	return Log{
		Address: common.HexToAddress(base.USDC),
		Topics: []common.Hash{
			crypto.Keccak256Hash([]byte("Transfer(address,address,uint256)")),
			common.BytesToHash(payer[:]), common.HexToHash(Wallet),
		},
		Data: common.BigToHash(big.NewInt(units)).Bytes(),
	}
}

// Pay mines one transfer now.
func (n *Node) Pay(payer common.Address, units int64) common.Hash {
	return n.Mine(time.Now(), Transfer(payer, units))
}

// Mine adds a block that holds one successful transaction, and returns its hash.
func (n *Node) Mine(at time.Time, logs ...Log) common.Hash {
	var txHash, blockHash common.Hash
	rand.Read(txHash[:])
	rand.Read(blockHash[:])
	n.With(func(s *State) {
		number := hexutil.Uint64(len(s.Receipts) + 1)
		s.Blocks[number.String()] = &Block{
			Hash: new(blockHash), Number: new(number), Time: new(hexutil.Uint64(at.Unix())),
		}
		s.Receipts[txHash] = &Receipt{
			TxHash: txHash, BlockHash: &blockHash, BlockNumber: &number,
			Status: new(hexutil.Uint64(1)), Logs: append([]Log{}, logs...),
		}
	})
	return txHash
}

func (n *Node) serve(w http.ResponseWriter, r *http.Request) {
	var call struct {
		ID     json.RawMessage
		Method string
		Params [2]json.RawMessage
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var subject string
	_ = json.Unmarshal(call.Params[0], &subject) // eth_chainId has none
	var contract struct{ To string }
	_ = json.Unmarshal(call.Params[0], &contract) // Only a call to a contract has one.
	var fault http.HandlerFunc
	var result json.RawMessage
	n.With(func(s *State) {
		s.Calls[call.Method]++
		fault, result = s.Fault, s.answer(call.Method, subject)
		if fixed := cmp.Or(s.Results[call.Method], s.Results[contract.To]); fixed != "" {
			result, _ = json.Marshal(fixed)
		}
	})
	if fault != nil {
		fault(w, r)
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]json.RawMessage{
		"jsonrpc": []byte(`"2.0"`), "id": call.ID, "result": result,
	})
}

func (s *State) answer(method, subject string) (result json.RawMessage) {
	hash := common.HexToHash(subject)
	switch method {
	case "eth_chainId":
		result, _ = json.Marshal(hexutil.Uint64(s.ChainID))
	case "eth_getTransactionCount":
		result, _ = json.Marshal(hexutil.Uint64(s.Nonce))
	case "eth_getTransactionReceipt":
		result, _ = json.Marshal(s.Receipts[hash])
	case "eth_getBlockByNumber":
		result, _ = json.Marshal(s.Blocks[subject])
	case "eth_getTransactionByHash":
		if s.Pool[hash] {
			result = []byte("{}")
		}
	}
	return result
}
