package page_test

import (
	"context"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	browserpage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/report/page"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func startChromium(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if os.Getenv("CI") != "" {
		require.NoError(t, err, "CI is set, so chromium must be on PATH")
	} else if err != nil {
		t.Skip("put chromium on PATH to run this test")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	require.NoError(t, chromedp.Do(ctx))
	return ctx
}

func evaluateScript[T any](ctx context.Context, t *testing.T, expression string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	require.NoError(t, err)
	return value
}

func TestPageInBrowser(t *testing.T) {
	const name = "<script>alert(1)</script>"
	directory := t.TempDir()
	ctx := startChromium(t)
	data := testkit.Read(t, testkit.Path("earthquakes.csv"), "count")
	data.Columns[0].Name, data.TimeAxis.Name, data.Source = name, name, "<img src=x>"
	data.Ends, data.Sequences = []int{50, 107}, []string{"</svg><b>", name}
	path := filepath.Join(directory, "report.html")
	text := renderPage(t, fitModel(t, data, model.Spec{States: 2, Family: "poisson"}), page.Options{Command: name, Notes: []string{name}})
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))

	var mutex sync.Mutex
	var requests []string
	var errorEvents []any
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			requests = append(requests, e.Request.URL)
		case *runtime.EventConsoleAPICalled, *runtime.EventExceptionThrown, *log.EventEntryAdded, *browserpage.EventJavascriptDialogOpening:
			errorEvents = append(errorEvents, e)
		}
	}))
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate("file://"+path)))
	require.Contains(t, evaluateScript[string](ctx, t, `document.querySelector(".subtitle").innerText`), name)
	require.Contains(t, evaluateScript[string](ctx, t, `document.querySelector("#series svg").textContent`), name)
	require.Equal(t, 1, evaluateScript[int](ctx, t, `document.querySelectorAll("script, img").length`))
	for _, width := range []int64{360, 1280} {
		require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(width, 800)))
		require.LessOrEqual(t, evaluateScript[int64](ctx, t, `document.documentElement.scrollWidth`), width)
	}

	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: directory})
	require.NoError(t, err)
	require.NoError(t, chromedp.Do(ctx, chromedp.Click("#series button")))
	var saved []byte
	require.Eventually(t, func() bool {
		saved, _ = os.ReadFile(filepath.Join(directory, "series.svg"))
		return len(saved) > 0
	}, time.Minute, 20*time.Millisecond)
	figures := evaluateScript[[]string](ctx, t, `[...document.querySelectorAll("figure")].map(serialiseFigure)`)
	require.Len(t, figures, strings.Count(text, "What good looks like"))
	for _, figure := range append(figures, string(saved)) {
		var document struct {
			XMLName xml.Name   `xml:"http://www.w3.org/2000/svg svg"`
			Paths   []struct{} `xml:"svg>svg>path"`
		}
		require.NoError(t, xml.Unmarshal([]byte(figure), &document))
		require.NotEmpty(t, document.Paths)
	}

	mutex.Lock()
	defer mutex.Unlock()
	require.Equal(t, []string{"file://" + path}, requests)
	require.Empty(t, errorEvents)
}
