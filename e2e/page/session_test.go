package page

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"toolq/internal/testkit"
)

func TestLinkSignsInOnce(t *testing.T) {
	site := newSite(t)
	site.Env = append(site.Env, "BROWSER="+site.Write("browser", "#!/bin/sh\necho \"$@\" >opened\n"))
	link := site.JSON("ui", "--port", "0").Text("url")

	b := openTab(t, site.AwaitLines("opened", 1)[0])
	b.see("h1", "Jobs")
	owner := strings.TrimSpace(site.Read(filepath.Join(site.Home, "http.token")))
	kept := eval[string](b, `() => JSON.stringify([navigation.entries().map((entry) => entry.url), { ...localStorage }, { ...sessionStorage }])`)
	if strings.Contains(kept, owner) || strings.Contains(kept, "ticket") {
		t.Errorf("the browser kept the owner's token or the ticket: %s", kept)
	}
	b.do(chromedp.Reload())
	b.click(`[aria-label="Sign out"]`, "")
	b.see("h1", "Sign in")

	b.tolerate("403")
	_, route, _ := strings.Cut(link, "#")
	b.visit(route)
	b.see(".notice", "That link has been used")
}

func TestTokenSignsIn(t *testing.T) {
	site := newSite(t, lab)
	server := site.Serve("serve", "--path", "/rpc")
	site.OK("call", "say", "word=private")
	token := site.JSON("token", "create", "guest", "--toolsets", "lab").Text("token")

	b := openTab(t, strings.TrimSuffix(server.URL, "rpc")+"#/tools")
	b.tolerate("401", "ERR_")
	b.enter("#token", "toolq_wrong")
	b.press(kb.Enter)
	b.see(".notice", "not valid")
	b.fitsPhone()
	b.enter("#token", token)
	b.press(kb.Enter)
	b.see(".toolset", "lab")
	if got, want := b.texts(".toolset h2, header.bar nav a"), []string{"Jobs", "Tools", "Workers", "lab", "jobs"}; !slices.Equal(got, want) {
		t.Errorf("a limited token is offered %q, want %q", got, want)
	}
	b.click("header.bar a", "Jobs")
	b.see(".empty", "No jobs yet")

	site.OK("token", "revoke", "guest")
	b.see(".sign-in", "You were signed out")
}

func TestPageOutlastsARestart(t *testing.T) {
	site := newSite(t, lab)
	server := site.Serve("serve")
	b := signedIn(t, site)
	b.tolerate("ERR_")
	b.see(".empty", "No jobs yet")

	server.Kill()
	b.see(".banner", "out of reach")
	address, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	site.Serve("serve", "--port", address.Port())
	b.gone(".banner", "out of reach")
	b.see("tr", site.OK("call", "say", "word=back"))
}

func TestHiddenTabLetsGo(t *testing.T) {
	site := newSite(t, lab).Configure("idle_exit: 2s")
	client := site.Stdio(testkit.ClientConfig{})
	client.Call("list_jobs", nil) // it keeps the daemon until the page has loaded
	b := signedIn(t, site)
	b.tolerate("ERR_")
	b.see(".empty", "No jobs yet")
	if err := client.Close(); err != nil {
		t.Fatal(err)
	}

	// A headless tab cannot be hidden for real. With nothing open and nothing
	// asked for a minute, a daemon this impatient sees no use, and leaves.
	eval[bool](b, `() => Object.defineProperty(document, 'hidden', { value: true }).dispatchEvent(new Event('visibilitychange'))`)
	testkit.Eventually(t, "the daemon has left", func() bool { return site.DaemonPID() == 0 })
}
