// Checks a Nukez service with Go's checksum-database packages, and none of our code.
//
// Usage: sumdb URL LOG_KEY < receipts.json
package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type receipt struct {
	Oev map[string]string
	Log struct {
		Index      int64
		Checkpoint string
		Inclusion  tlog.RecordProof
	}
	Anchors []struct {
		Size        int64 `json:"tree_size"`
		Root        string
		Inclusion   tlog.RecordProof
		Consistency tlog.TreeProof
	}
}

// tiles is the URL under which a log's tiles are.
type tiles string

func (tiles) Height() int                     { return 8 }
func (tiles) SaveTiles([]tlog.Tile, [][]byte) {}

func (base tiles) ReadTiles(wanted []tlog.Tile) (data [][]byte, err error) {
	for _, tile := range wanted {
		// Go's paths name the height, and call entries "data". C2SP's do neither.
		path := strings.NewReplacer("tile/8/data/", "tile/entries/", "tile/8/", "tile/").Replace(tile.Path())
		data = append(data, get(string(base)+path))
	}
	return data, nil
}

func main() {
	url, key := os.Args[1], must(note.NewVerifier(os.Args[2]))
	base := tiles(fmt.Sprintf("%s/v1/log/%08x/", url, key.KeyHash()))
	head := open(get(string(base)+"checkpoint"), key)
	hashes := tlog.TileHashReader(head, base)
	checkEntries(base, head, hashes)

	var receipts []receipt
	check(json.NewDecoder(os.Stdin).Decode(&receipts))
	anchors := 0
	for _, each := range receipts {
		tree, index := open([]byte(each.Log.Checkpoint), key), each.Log.Index
		statement := each.Oev["signer_identity"] + "\n" + each.Oev["content_hash"] + "\n" + each.Oev["signature"]
		entry := sha256.Sum256([]byte("nukez/entry/v1\n" + statement))
		leaf := tlog.RecordHash(entry[:])
		check(tlog.CheckRecord(each.Log.Inclusion, tree.N, tree.Hash, index, leaf))
		check(tlog.CheckRecord(must(tlog.ProveRecord(head.N, index, hashes)), head.N, head.Hash, index, leaf))

		var served struct{ Proof tlog.TreeProof }
		check(json.Unmarshal(get(fmt.Sprintf("%s/v1/log/consistency?from=%d&to=%d", url, tree.N, head.N)), &served))
		check(tlog.CheckTree(served.Proof, head.N, head.Hash, tree.N, tree.Hash))

		for _, anchor := range each.Anchors {
			var root tlog.Hash
			copy(root[:], must(hex.DecodeString(anchor.Root)))
			check(tlog.CheckRecord(anchor.Inclusion, anchor.Size, root, index, leaf))
			check(tlog.CheckTree(anchor.Consistency, tree.N, tree.Hash, anchor.Size, root))
			anchors++
		}
	}
	fmt.Printf("%d entries, %d receipts, %d anchors\n", head.N, len(receipts), anchors)
}

func checkEntries(base tiles, head tlog.Tree, hashes tlog.HashReader) {
	for start := int64(0); start < head.N; start += 256 {
		var indexes []int64
		for n := start; n < start+256 && n < head.N; n++ {
			indexes = append(indexes, tlog.StoredHashIndex(0, n))
		}
		bundle := must(base.ReadTiles([]tlog.Tile{{H: 8, L: -1, N: start / 256, W: len(indexes)}}))[0]
		for n, leaf := range must(hashes.ReadHashes(indexes)) {
			end := 2 + (int(bundle[0])<<8 | int(bundle[1]))
			if tlog.RecordHash(bundle[2:end]) != leaf {
				check(fmt.Errorf("entry %d is not its leaf", start+int64(n)))
			}
			bundle = bundle[end:]
		}
	}
}

func open(signed []byte, key note.Verifier) tlog.Tree {
	lines := strings.Split(must(note.Open(signed, note.VerifierList(key))).Text, "\n")
	if lines[0] != key.Name() {
		check(fmt.Errorf("the origin is %s", lines[0]))
	}
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

func get(url string) []byte {
	response := must(http.Get(url))
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		check(fmt.Errorf("%s: %s", url, response.Status))
	}
	return must(io.ReadAll(response.Body))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
