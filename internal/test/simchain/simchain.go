// Package simchain runs go-ethereum's simulated chain on loopback as Base, with
// a token contract at USDC's address. It is for tests only: it adds some 50 MB
// to a program.
package simchain

import (
	"crypto/ecdsa"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/accounts/keystore"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/eth/ethconfig"
	"github.com/ethereum/go-ethereum/ethclient/simulated"
	"github.com/ethereum/go-ethereum/node"
	"github.com/ethereum/go-ethereum/params"

	"github.com/padlock-kit/padlock/payments"
)

const (
	// Funds is how many units of the token the payer starts with.
	Funds = 1_000_000
	// Password unlocks the file from [Chain.Keystore].
	Password = "correct horse"

	baseFee = params.GWei / 100 // about Base's
)

// Chain makes a block only on [Chain.Commit].
type Chain struct {
	URL string
	// Key is the one account that has tokens and ether, and Payer its address.
	Key   *ecdsa.PrivateKey
	Payer common.Address

	t       testing.TB
	id      *big.Int
	token   common.Address
	mining  sync.Mutex
	backend *simulated.Backend
}

// Start returns a chain that lasts until the test ends.
func Start(t testing.TB) *Chain {
	t.Helper()
	base, _ := payments.NetworkNamed("base")
	c := &Chain{t: t, id: new(big.Int).SetUint64(base.ChainID), token: common.HexToAddress(base.USDC)}
	var err error
	c.Key, err = crypto.GenerateKey()
	c.check(err)
	c.Payer = crypto.PubkeyToAddress(c.Key.PublicKey)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.check(err)
	port := listener.Addr().(*net.TCPAddr).Port
	listener.Close()

	c.backend = simulated.NewBackend(types.GenesisAlloc{
		c.Payer: {Balance: big.NewInt(params.Ether)},
		c.token: {
			Code: tokenCode(), Storage: map[common.Hash]common.Hash{word(c.Payer): common.BigToHash(big.NewInt(Funds))},
		},
	}, func(server *node.Config, chain *ethconfig.Config) {
		server.HTTPHost, server.HTTPPort, server.HTTPModules = "127.0.0.1", port, []string{"eth"}
		rules := *chain.Genesis.Config // a global, so it is copied
		rules.ChainID = c.id
		chain.Genesis.Config, chain.Genesis.BaseFee, chain.NetworkId = &rules, big.NewInt(baseFee), base.ChainID
	})
	t.Cleanup(func() { c.backend.Close() })
	c.URL = fmt.Sprintf("http://127.0.0.1:%d", port)
	c.Commit() // until the first block, asking for a receipt is an error
	return c
}

func word(address common.Address) common.Hash { return common.BytesToHash(address[:]) }

func (c *Chain) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Commit mines what has been sent, and returns the block's hash.
func (c *Chain) Commit() common.Hash {
	c.mining.Lock()
	defer c.mining.Unlock()
	return c.backend.Commit()
}

// Reorg drops every block after parent. Their transactions return to the pool.
func (c *Chain) Reorg(parent common.Hash) { c.check(c.backend.Fork(parent)) }

// Send submits a transfer of the payer's tokens. It reverts if they are too few.
func (c *Chain) Send(to common.Address, units int64) common.Hash {
	c.t.Helper()
	client := c.backend.Client()
	nonce, err := client.PendingNonceAt(c.t.Context(), c.Payer)
	c.check(err)
	tx, err := types.SignNewTx(c.Key, types.LatestSignerForChainID(c.id), &types.DynamicFeeTx{
		ChainID: c.id, Nonce: nonce, To: &c.token, Gas: 500_000, GasTipCap: big.NewInt(baseFee),
		GasFeeCap: big.NewInt(params.GWei),
		Data: slices.Concat(selector("transfer(address,uint256)"), word(to).Bytes(),
			common.BigToHash(big.NewInt(units)).Bytes()),
	})
	c.check(err)
	c.check(client.SendTransaction(c.t.Context(), tx))
	return tx.Hash()
}

// Pay is [Chain.Send] and [Chain.Commit].
func (c *Chain) Pay(to common.Address, units int64) common.Hash {
	c.t.Helper()
	defer c.Commit()
	return c.Send(to, units)
}

// Balance returns an account's tokens.
func (c *Chain) Balance(owner common.Address) int64 {
	c.t.Helper()
	call := ethereum.CallMsg{To: &c.token, Data: slices.Concat(selector("balanceOf(address)"), word(owner).Bytes())}
	balance, err := c.backend.Client().CallContract(c.t.Context(), call, nil)
	c.check(err)
	return new(big.Int).SetBytes(balance).Int64()
}

// Keystore writes the payer's key, weakly encrypted, and a file that holds its password.
func (c *Chain) Keystore() (keyFile, passwordFile string) {
	c.t.Helper()
	encrypted, err := keystore.EncryptKey(&keystore.Key{Address: c.Payer, PrivateKey: c.Key}, Password, 2, 1)
	c.check(err)
	dir := c.t.TempDir()
	keyFile, passwordFile = filepath.Join(dir, "key.json"), filepath.Join(dir, "password")
	c.check(os.WriteFile(keyFile, encrypted, 0o600))
	c.check(os.WriteFile(passwordFile, []byte(Password+"\n"), 0o600))
	return keyFile, passwordFile
}
