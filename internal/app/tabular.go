package app

import (
	"encoding/json"
	"io"

	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// tableDocument is the JSON form of the CSV that write produces with a table.Writer.
type tableDocument struct{ write func(w io.Writer) error }

// newTableResponse returns the Response of a command whose text form is CSV.
func newTableResponse(write func(w io.Writer) error) *Response {
	return &Response{Document: tableDocument{write}, Write: write}
}

// MarshalJSON lists the columns, and the rows as objects.
func (d tableDocument) MarshalJSON() ([]byte, error) {
	records := new(table.Records)
	if err := d.write(records); err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Format  int            `json:"format"`
		Columns []string       `json:"columns"`
		Rows    *table.Records `json:"rows"`
	}{schema.DocumentFormat, records.Header, records})
}
