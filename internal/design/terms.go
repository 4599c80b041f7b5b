package design

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// termVariable is one operand of an interaction: a column, or a function of the time.
type termVariable struct {
	text          string
	column        string
	isFactor      bool
	period        float64
	harmonicCount int
}

// SplitTerms splits a list of terms at the commas outside parentheses.
func SplitTerms(list string) (terms []string) {
	depth, begin := 0, 0
	for i, r := range list + "," {
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth--
		case r == ',' && (depth <= 0 || i == len(list)):
			terms, begin = append(terms, strings.TrimSpace(list[begin:i])), i+1
		}
	}
	return terms
}

// ListColumns returns the names of the columns that terms read, possibly repeated.
func ListColumns(terms []string) ([]string, error) {
	products, err := parseTerms(terms)
	names := numeric.Map(slices.Concat(products...), func(v termVariable) string { return v.column })
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), err
}

// ListFactorColumns returns the names of the columns in factor(NAME) terms, sorted and distinct.
func ListFactorColumns(terms []string) []string {
	products, _ := parseTerms(terms)
	factors := slices.DeleteFunc(slices.Concat(products...), func(v termVariable) bool { return !v.isFactor })
	return slices.Compact(slices.Sorted(slices.Values(numeric.Map(factors, func(v termVariable) string { return v.column }))))
}

// RequiresDates reports whether terms need the calendar date of each step.
func RequiresDates(terms []string) bool {
	products, _ := parseTerms(terms)
	return slices.Contains(slices.Concat(products...), termVariable{text: "weekday"})
}

// parseTerms expands a*b into a, b and their product, and lists each product once.
func parseTerms(terms []string) (products [][]termVariable, err error) {
	for _, term := range terms {
		if strings.Count(term, "*") > 3 {
			return nil, fmt.Errorf("term %q: at most four variables can interact", term)
		}
		expanded := [][]termVariable{nil}
		for operand := range strings.SplitSeq(term, "*") {
			v, err := parseVariable(strings.TrimSpace(operand))
			if err != nil {
				return nil, fmt.Errorf("term %q: %w", term, err)
			}
			for _, product := range expanded {
				expanded = append(expanded, append(slices.Clone(product), v))
			}
		}
		for _, product := range expanded[1:] {
			if !slices.ContainsFunc(products, func(other []termVariable) bool { return slices.Equal(other, product) }) {
				products = append(products, product)
			}
		}
	}
	return products, nil
}

func parseVariable(text string) (termVariable, error) {
	switch lower := strings.ToLower(text); {
	case text == "":
		return termVariable{}, errors.New("a name is missing")
	case lower == "trend" || lower == "weekday":
		return termVariable{text: lower}, nil
	case strings.HasPrefix(lower, "factor(") && strings.HasSuffix(text, ")"):
		if column := strings.TrimSpace(text[len("factor(") : len(text)-1]); column != "" {
			return termVariable{text: text, column: column, isFactor: true}, nil
		}
		return parseVariable("")
	case strings.HasPrefix(lower, "season("):
		expression, err := param.ParseExpression(text)
		a := expression.Arguments
		if len(a) == 1 {
			a = append(a, 1)
		}
		if err != nil || len(a) != 2 || !numeric.IsCount(a[1]) || a[1] < 1 || a[1] > 100 || a[0] < 2*a[1] {
			return termVariable{}, errors.New("write season(P) or season(P,H), with 1 to 100 harmonics H and a period P of at least 2H steps")
		}
		return termVariable{text: text, period: a[0], harmonicCount: int(a[1])}, nil
	}
	return termVariable{text: text, column: text}, nil
}
