package simchain

import (
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/core/vm/program"
	"github.com/ethereum/go-ethereum/crypto"
)

func selector(signature string) []byte { return crypto.Keccak256([]byte(signature))[:4] }

// tokenCode is the part of ERC-20 that a payment uses: balanceOf, and a transfer
// that logs and reverts on overdraft. A balance lies in the slot that its
// owner's address numbers.
func tokenCode() []byte {
	// Jump targets come first, so that their places are known when they are used.
	const entry = 64
	p := program.New().Jump(entry)
	_, revert := p.Jumpdest()
	p.Push(0).Push(0).Op(vm.REVERT)
	_, balanceOf := p.Jumpdest()
	p.Push(4).Op(vm.CALLDATALOAD, vm.SLOAD).Push(0).Op(vm.MSTORE).Return(0, 32)
	p.Append(make([]byte, entry-p.Size())).Op(vm.JUMPDEST)

	calls := func(signature string) *program.Program {
		return p.Push(0).Op(vm.CALLDATALOAD).Push(224).Op(vm.SHR).Push(selector(signature)).Op(vm.EQ)
	}
	to := func() *program.Program { return p.Push(4).Op(vm.CALLDATALOAD) }
	amount := func() *program.Program { return p.Push(36).Op(vm.CALLDATALOAD) }
	calls("balanceOf(address)").Push(balanceOf).Op(vm.JUMPI)
	calls("transfer(address,uint256)").Op(vm.ISZERO).Push(revert).Op(vm.JUMPI)

	amount().Op(vm.CALLER, vm.SLOAD, vm.LT).Push(revert).Op(vm.JUMPI)
	amount().Op(vm.CALLER, vm.SLOAD, vm.SUB, vm.CALLER, vm.SSTORE)
	amount()
	to().Op(vm.SLOAD, vm.ADD)
	to().Op(vm.SSTORE)

	amount().Push(0).Op(vm.MSTORE)
	to().Op(vm.CALLER).Push(crypto.Keccak256([]byte("Transfer(address,address,uint256)"))).Push(32).Push(0).Op(vm.LOG3)
	return p.Push(1).Push(0).Op(vm.MSTORE).Return(0, 32).Bytes()
}
