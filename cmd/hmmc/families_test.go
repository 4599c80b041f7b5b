package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/testkit"
)

// familyScript is a script in which FAMILY and PARAMS stand for each family's own.
const familyScript = `exec hmmc simulate --params params.json --length 300 --seed 1
cp stdout data.csv
exec hmmc fit data.csv --column y --family FAMILY --states 2 --seed 1 --no-report --out run --json
json stdout family FAMILY
json stdout parameters.A[1,1].mean 0.9 0.1
exec hmmc score data.csv --column y --params run/mle.json --json
json stdout states 2
exec hmmc compare run --bootstrap 40
stdout 'bootstrap'
! stdout NaN
exec hmmc diagnose run
stdout 'occupancy'
! stdout NaN
exec hmmc decode run
stdout '^1,300,'
! stdout NaN
exec hmmc forecast run --horizon 2
stdout '^1,2,302,y,'
! stdout NaN
exec hmmc select data.csv --column y --family FAMILY --states 1-2 --seed 1 --json
json stdout models.1.states 2
! json stdout models.1.log_evidence null
exec hmmc report run
grep '<svg' run/report.html
! grep NaN run/report.html
-- params.json --
PARAMS
`

func TestEveryCommandOnEveryFamily(t *testing.T) {
	testkit.Long(t)
	directory := t.TempDir()
	for family := range testkit.Families {
		params := strings.Replace(testkit.FamilyParams(family, ""), `, "trials": "n"`, "", 1)
		if strings.Contains(testkit.Families[family], "trials") { // single trials carry little information, so the states must be further apart
			params = strings.NewReplacer("0.15, 0.75", "0.02, 0.98", "0.15, 0.7", "0.02, 0.98").Replace(params)
		}
		script := strings.NewReplacer("FAMILY", family, "PARAMS", params).Replace(familyScript)
		require.NoError(t, os.WriteFile(filepath.Join(directory, family+".txtar"), []byte(script), 0o600))
	}
	testscript.Run(t, testscript.Params{Dir: directory, Cmds: scriptCommands})
}
