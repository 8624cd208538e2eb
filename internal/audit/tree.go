package audit

import (
	"errors"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A tree is a Merkle tree of which only the right edge is kept: the roots of
// its complete subtrees, largest first, one for each bit set in its size.
type tree struct {
	size int64
	edge []tlog.Hash
}

func (t *tree) add(hash tlog.Hash) {
	for n := t.size; n&1 == 1; n >>= 1 {
		last := len(t.edge) - 1
		hash, t.edge = tlog.NodeHash(t.edge[last], hash), t.edge[:last]
	}
	t.edge = append(t.edge, hash)
	t.size++
}

// root is the hash of a tree that is not empty.
func (t *tree) root() tlog.Hash {
	root := t.edge[len(t.edge)-1]
	for _, left := range slices.Backward(t.edge[:len(t.edge)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}

func (t *tree) frontier() []byte {
	var b []byte
	for _, hash := range t.edge {
		b = append(b, hash[:]...)
	}
	return b
}

func treeFrom(size int64, frontier []byte) (tree, error) {
	t := tree{size: size}
	if size <= 0 || len(frontier) != bits.OnesCount64(uint64(size))*tlog.HashSize {
		return t, errors.New("its subtree hashes do not fit its size")
	}
	for hash := range slices.Chunk(frontier, tlog.HashSize) {
		t.edge = append(t.edge, tlog.Hash(hash))
	}
	return t, nil
}
