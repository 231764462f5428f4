package pay

import (
	"bytes"
	"crypto/ecdsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/ethereum/go-ethereum/accounts/keystore"
)

const (
	maxFileBytes = 64 << 10
	// Four times what geth uses, or 1 GiB of memory.
	maxScryptCost = 4 * keystore.StandardScryptN * 8
)

var errNotKeystore = errors.New("it is not an encrypted keystore (Web3 Secret Storage JSON); " +
	"'cast wallet import' or 'geth account import' makes one")

// Unlock decrypts a keystore file. It asks for the password only once the file
// is seen to be one.
func Unlock(path string, password func() (string, error)) (*ecdsa.PrivateKey, error) {
	data, err := readSmall(path)
	if err != nil {
		return nil, fmt.Errorf("read the keystore: %w", err)
	}
	var file struct {
		Crypto struct {
			Ciphertext string
			KDFParams  struct{ N, R, P float64 }
		}
	}
	if json.Unmarshal(data, &file) != nil || file.Crypto.Ciphertext == "" {
		return nil, fmt.Errorf("%s: %w", path, errNotKeystore)
	}
	if cost := file.Crypto.KDFParams; cost.N*cost.R*cost.P > maxScryptCost {
		return nil, fmt.Errorf("%s: its scrypt cost is over four times the standard; encrypt it again with the default",
			path)
	}
	secret, err := password()
	if err != nil {
		return nil, err
	}
	key, err := decrypt(data, secret)
	switch {
	case err == nil:
		return key.PrivateKey, nil
	case !errors.Is(err, keystore.ErrDecrypt):
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	case secret == "":
		return nil, fmt.Errorf("%s: wrong password: the one given is empty", path)
	case secret != strings.TrimSpace(secret):
		return nil, fmt.Errorf("%s: wrong password: the one given begins or ends with a space, which counts", path)
	}
	return nil, fmt.Errorf("%s: wrong password", path)
}

func decrypt(data []byte, password string) (key *keystore.Key, err error) {
	defer func() {
		if recover() != nil { // as DecryptKey does when a parameter is missing or mistyped
			err = errors.New("its encryption parameters are incomplete")
		}
	}()
	return keystore.DecryptKey(data, password)
}

// ReadPassword returns the first line of a file.
func ReadPassword(path string) (string, error) {
	data, err := readSmall(path)
	if err != nil {
		return "", fmt.Errorf("read the password: %w", err)
	}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	if bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not UTF-8 text; save it as that", path)
	}
	return string(bytes.TrimSuffix(line, []byte("\r"))), nil
}

func readSmall(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d bytes, so it is some other file", path, maxFileBytes)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}
