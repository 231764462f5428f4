package payments

import (
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/ethereum/go-ethereum/common"
)

// Network is a chain on which payments can be made.
type Network struct {
	Name    string
	ChainID uint64
	USDC    string // the token's address
	RPCURL  string // the public, rate-limited endpoint
}

// NetworkNamed knows "base" and "base-sepolia", in any letter case.
func NetworkNamed(name string) (Network, bool) {
	switch name = strings.ToLower(name); name {
	case "base":
		return Network{name, 8453, "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", "https://mainnet.base.org"}, true
	case "base-sepolia":
		return Network{name, 84532, "0x036CbD53842c5426634e7929541eC2318f3dCF7e", "https://sepolia.base.org"}, true
	}
	return Network{}, false
}

// ParseAddress reads an address that can receive money. Its errors continue a
// sentence and never repeat the text, which may be a private key set by mistake.
func ParseAddress(text string) (common.Address, error) {
	var address common.Address
	if !decodeHex(address[:], text) {
		return address, errors.New("must be 0x and 40 hex digits")
	}
	if address == (common.Address{}) {
		return address, errors.New("is the zero address, where money is lost")
	}
	digits := text[2:]
	mixedCase := digits != strings.ToLower(digits) && digits != strings.ToUpper(digits)
	if mixedCase && text != address.Hex() {
		return address, errors.New("fails its EIP-55 checksum, so it has a typing error; copy it again from the wallet")
	}
	return address, nil
}

// USDCDecimals is the number of decimal places that a unit of USDC stands for.
const USDCDecimals = 6

// FormatUnits writes a count of a currency's smallest unit as a decimal amount
// with no trailing zeros.
func FormatUnits(units *big.Int, decimals int) string {
	digits := fmt.Sprintf("%0*d", decimals+1, units)
	point := len(digits) - decimals
	return strings.TrimSuffix(digits[:point]+"."+strings.TrimRight(digits[point:], "0"), ".")
}

// FormatUSDC writes 2000 units as "0.002".
func FormatUSDC(units int64) string { return FormatUnits(big.NewInt(units), USDCDecimals) }
