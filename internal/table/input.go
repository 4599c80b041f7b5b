package table

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hmmc-dev/hmmc/message"
)

// input is the content of a file as UTF-8 text, after decompression and decoding.
type input struct {
	text     io.Reader // nil once loaded
	workbook bool      // text is then CSV with commas
	noteList
	// numericStrings has the workbook columns with a string cell that contains a separator, such as "1.021".
	numericStrings map[int]bool
}

func openInput(ctx context.Context, r io.Reader, o Options) (input, error) {
	file := bufio.NewReader(r)
	if startsWith(file, "\x1f\x8b") {
		decompressor, err := gzip.NewReader(file)
		if err != nil {
			return input{}, fmt.Errorf("the gzip file is corrupt: %w", err)
		}
		decompressor.Multistream(false)
		file = bufio.NewReader(&gzipReader{decompressor, file, MaxDecompressedBytes})
	}
	switch {
	case startsWith(file, "PK\x03\x04"):
		return openWorkbook(ctx, file, o.Sheet)
	case startsWith(file, "\xd0\xcf\x11\xe0"):
		return input{}, errors.New("this is an old or password-protected workbook; save it as plain .xlsx or CSV")
	case o.Sheet != "":
		return input{}, message.Errorf("{Options.Sheet} is for workbooks, and this is not one")
	}
	text, err := newTextDecoder(o.Encoding)
	if err != nil {
		return input{}, err
	}
	return input{text: transform.NewReader(file, unicode.BOMOverride(text))}, nil
}

// startsWith reports whether r starts with magic. A read error is left for the next read.
func startsWith(r *bufio.Reader, magic string) bool {
	head, _ := r.Peek(len(magic))
	return bytes.Equal(head, []byte(magic))
}

func newTextDecoder(name string) (*encoding.Decoder, error) {
	known, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		return nil, message.Errorf("{Options.Encoding} %q is not known; try utf-8, latin1, windows-1252, shift_jis or utf-16le", name)
	}
	return known.NewDecoder(), nil
}

// gzipReader decompresses concatenated gzip members and, like gzip(1), ignores zero padding after them.
type gzipReader struct {
	member         *gzip.Reader
	compressed     *bufio.Reader
	remainingBytes int // of the limit on the decompressed size
}

func (g *gzipReader) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if n, err = g.member.Read(p); errors.Is(err, io.EOF) && n > 0 {
			err = nil // the next call returns io.EOF again
		} else if errors.Is(err, io.EOF) {
			for startsWith(g.compressed, "\x00") {
				_, _ = g.compressed.Discard(1) // the byte is buffered
			}
			if err = g.member.Reset(g.compressed); err == nil {
				g.member.Multistream(false)
			}
		}
	}
	if g.remainingBytes -= n; g.remainingBytes < 0 {
		return 0, fmt.Errorf("its decompressed size exceeds the limit of %d MiB; decompress it first, or keep fewer columns", MaxDecompressedBytes>>20)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the gzip file is corrupt or truncated: %w", err)
	}
	return n, err
}
