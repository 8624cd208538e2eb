package store

import (
	"bytes"
	"context"
	"iter"
	"strconv"
)

// tombstone, followed by the index of an erasure's entry, is the body of an erased payload.
const tombstone = "erased by "

// A Record is a log entry as stored.
type Record struct {
	Index int64
	Hash  []byte
	Entry []byte
	// Payload is the erasable part; nil if there is none.
	Payload []byte
	// User is whom the payload is about.
	User string
	// Erased, if not 0, is the entry that records the erasure of the payload.
	Erased int64
	// Exported marks a record as an export holds it: with no User, and perhaps
	// without its payload.
	Exported bool
}

// NextIndex is the index that the next appended record gets.
func (tx *Tx) NextIndex() int64 { return tx.head.LogSize }

// Append adds a record to the end of the log.
func (tx *Tx) Append(r Record) error {
	index := tx.head.LogSize
	if err := tx.do("INSERT INTO log VALUES (?, ?, ?)", index, r.Hash, string(r.Entry)); err != nil {
		return err
	}
	tx.head.LogSize++
	if r.Payload == nil {
		return nil
	}
	return tx.do("INSERT INTO payloads VALUES (?, ?, ?)", index, r.User, string(r.Payload))
}

const selectRecords = "SELECT log.idx, hash, entry, body, coalesce(user_id, '') FROM log LEFT JOIN payloads ON payloads.idx = log.idx"

func scanRecord(row scanner) (r Record, err error) {
	err = row.Scan(&r.Index, &r.Hash, &r.Entry, &r.Payload, &r.User)
	if by, erased := bytes.CutPrefix(r.Payload, []byte(tombstone)); erased {
		r.Erased, _ = strconv.ParseInt(string(by), 10, 64) // if it names none, the payload is just missing
		r.Payload = nil
	}
	return r, err
}

// Record returns one record.
func (r Reader) Record(ctx context.Context, index int64) (Record, error) {
	return scanRecord(r.row(ctx, selectRecords+" WHERE log.idx = ?", index))
}

// Records returns up to limit records, from index from on.
func (r Reader) Records(ctx context.Context, from int64, limit int) ([]Record, error) {
	return list(ctx, r, scanRecord, selectRecords+" WHERE log.idx >= ? ORDER BY log.idx LIMIT ?", from, limit)
}

const selectEntries = "SELECT idx, hash, entry FROM log"

func scanEntry(row scanner) (r Record, err error) {
	r.Exported = true
	err = row.Scan(&r.Index, &r.Hash, &r.Entry)
	return r, err
}

// Entry returns one record without its payload.
func (r Reader) Entry(ctx context.Context, index int64) (Record, error) {
	return scanEntry(r.row(ctx, selectEntries+" WHERE idx = ?", index))
}

// logPage is how many records [Reader.Log] holds at a time.
const logPage = 256

// Log yields the records from index from on, with or without their payloads.
func (r Reader) Log(ctx context.Context, from int64, payloads bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			var records []Record
			var err error
			if payloads {
				records, err = r.Records(ctx, from, logPage)
			} else {
				records, err = list(ctx, r, scanEntry, selectEntries+" WHERE idx >= ? ORDER BY idx LIMIT ?", from, logPage)
			}
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range records {
				if from = record.Index + 1; !yield(record, nil) {
					return
				}
			}
			if len(records) < logPage {
				return
			}
		}
	}
}

// Hashes returns the leaf hashes of the records from index from up to to.
func (r Reader) Hashes(ctx context.Context, from, to int64) ([][]byte, error) {
	return list(ctx, r, column[[]byte], "SELECT hash FROM log WHERE idx >= ? AND idx < ? ORDER BY idx", from, to)
}

// Size is how many records the log should hold.
func (r Reader) Size(ctx context.Context) (int64, error) {
	return column[int64](r.row(ctx, "SELECT log_size FROM head"))
}

// A Checkpoint is a signed note over the first Size records.
type Checkpoint struct {
	Size     int64
	Note     string
	Frontier []byte
}

func scanCheckpoint(row scanner) (c Checkpoint, err error) {
	err = row.Scan(&c.Size, &c.Note, &c.Frontier)
	return c, err
}

// LastCheckpoint returns the largest checkpoint, or one of size 0.
func (r Reader) LastCheckpoint(ctx context.Context) (Checkpoint, error) {
	return optional(scanCheckpoint(r.row(ctx, "SELECT size, note, frontier FROM checkpoints ORDER BY size DESC LIMIT 1")))
}

// CheckpointUpTo returns the largest checkpoint of at most this size, or one of size 0.
func (r Reader) CheckpointUpTo(ctx context.Context, size int64) (Checkpoint, error) {
	return optional(scanCheckpoint(r.row(ctx, "SELECT size, note, frontier FROM checkpoints WHERE size <= ? ORDER BY size DESC LIMIT 1", size)))
}

// Checkpoints returns up to limit checkpoints larger than after, in order.
func (r Reader) Checkpoints(ctx context.Context, after int64, limit int) ([]Checkpoint, error) {
	return list(ctx, r, scanCheckpoint, "SELECT size, note, frontier FROM checkpoints WHERE size > ? ORDER BY size LIMIT ?", after, limit)
}

// AddCheckpoint stores a checkpoint, unless another replica has one of that size.
func (tx *Tx) AddCheckpoint(c Checkpoint) error {
	return tx.do("INSERT INTO checkpoints VALUES (?, ?, ?) ON CONFLICT DO NOTHING", c.Size, c.Note, c.Frontier)
}

// Receipt returns the stored receipt for a log entry, or "".
func (r Reader) Receipt(ctx context.Context, index int64) (string, error) {
	return optional(column[string](r.row(ctx, "SELECT receipt FROM receipts WHERE idx = ?", index)))
}

// AddReceipt keeps the first receipt signed for a log entry.
func (tx *Tx) AddReceipt(index int64, receipt string) error {
	return tx.do("INSERT INTO receipts VALUES (?, ?) ON CONFLICT DO NOTHING", index, receipt)
}
