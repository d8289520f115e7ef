package vold_test

import (
	"encoding/xml"
	"net/url"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/vold"
)

func TestTheManualsRequestsWork(t *testing.T) {
	onEachStore(t, func(c caller) {
		c.answers("PUT /c/s1?k1=v1", "<map/>")
		c.answers("POST /c/s1?k1", "<map/>")
		c.answers("GET /c/s1?k1", "<map><entry>"+
			"<de.zib.vold.common.Key><scope>/c/s1/</scope><keyname>k1</keyname><type></type></de.zib.vold.common.Key>"+
			"<set><string>v1</string></set></entry></map>")
		c.send("PUT /c/s2?k2=v2", "PUT /scope?/s1/k1=a&/s1/k2=b&/s1/l=c&/s1/t:k3=d&/s1/deeper/k4=e&/s1/k=f")
		c.finds("/c?/s1/k1&/s2/k2", "/c/s1/:k1=v1 /c/s2/:k2=v2")
		c.finds("?/c/s1/k1", "/c/s1/:k1=v1")
		c.finds("/scope?/s1/k...", "/scope/s1/:k=f /scope/s1/:k1=a /scope/s1/:k2=b")
		c.finds("/scope/s1?...", "/scope/s1/:k=f /scope/s1/:k1=a /scope/s1/:k2=b /scope/s1/:l=c")
		c.finds("/scope/s1?t:...", "/scope/s1/t:k3=d")
		c.answers("DELETE /c?/s1/k1&/s2/k2&/s3/missing", "<map/>")
		c.answers("GET /c?/s1/k1&/s2/k2", "<map/>")
	})
}

func TestTheJavaClientsRequestsWork(t *testing.T) {
	onEachStore(t, func(c caller) {
		java := c.with("Content-Type", "application/xml").with("Accept", "application/xml, text/xml, application/*+xml")
		java.stamped(1).answers("PUT /"+javaBody("\n  "+javaEntry("host1/%2Fc%2Fs1%2F/:k1", "v1")+"\n"), "<map/>")
		c.finds("/c/s1?k1", "/c/s1/:k1=v1")

		java.stamped(1).send("PUT //X/" + javaBody(javaEntry("/%2F/T:K", "A2", "A1")+javaEntry("/%2Fsub%2F/T:a+b%2Bc", "&lt;&amp;&#xd;")))
		java.stamped(0).send("PUT //X/" + javaBody(javaEntry("/%2F/T:K", "old")))
		c.finds("/?/X//T:K=", "/X/T:K=A1,A2")
		c.finds("/?/X//T:...=", "/X/T:K=A1,A2")
		c.finds("/?/X/sub//T:a%20b%2Bc=", "/X/sub/T:a b+c=<&\r")
		java.stamped(2).answers("POST //X/?//T:K=", "<map/>")
		c.finds("/X?T:K", "/X/T:K=A1,A2")
		java.send("DELETE //X/?//T:K=")
		java.answers("GET /?/X//T:K=", "<map/>")
		java.answers("GET /", "<map/>")
		java.send("HEAD /")
	})
}

func TestSpellingsOfAKey(t *testing.T) {
	for want, spellings := range map[string][]string{
		"/c/s1/:k1":   {"/c/s1?k1", "/?/c/s1/k1", "/c?/s1/k1", "/c/s1/?:k1", "//c//?//s1//:k1", "/c/./x?/../s1/k1", "/?/c%2Fs1/%6B1", "/c?127.0.0.1/s1/k1"},
		"/scope/:k":   {"/?/scope/k", "/?/scope/:k"},
		"/:k":         {"/?/k", "?k", "/?//k", "/?127.0.0.1/k", "/?/../k"},
		"/:":          {"/?", "/?:", "/?/"},
		"/t:a:b":      {"/?t:a:b", "/?t:a%3Ab"},
		"/a:b/t:":     {"/?/a:b/t:", "/a:b?t:"},
		"/:%25":       {"/?%2525"},
		"/:a/b:c+d e": {"/?a%2Fb%3Ac%2Bd+e"},
		"/a+b c/:k;=": {"/a+b%20c?k;%3D", "/?/a%2Bb+c/k%3B%3D"},
	} {
		for _, put := range spellings {
			c := onMock(t)
			c.send("PUT " + put + "=v")
			for _, get := range spellings {
				c.finds(get+"=", want+"=v")
			}
			c.send("DELETE " + spellings[0] + "=")
			c.finds(put+"=", "")
		}
	}
}

func TestEachSourceHasItsOwnValues(t *testing.T) {
	onEachStore(t, func(c caller) {
		other := c.at("127.0.0.2")
		c.send("PUT /s?k=b&k=a&other=x&k=b")
		other.send("PUT /s?k=c&k=a")
		c.send("PUT /s?host1/k=d")
		c.finds("/s?k", "/s/:k=a,b,c,d")
		c.finds("/s?host1/k", "/s/:k=a,b,c,d")
		c.send("PUT /s?k=e")
		c.finds("/s?k", "/s/:k=a,c,d,e")
		c.at("[::ffff:127.0.0.2]").send("DELETE /s?k")
		c.finds("/s?k", "/s/:k=d,e")
		other.send("DELETE /s?host1/k&127.0.0.1/k")
		c.finds("/s?k&other", "/s/:other=x")
	})
}

func TestALookupAnswersFromTheNearestScope(t *testing.T) {
	onEachStore(t, func(c caller) {
		c.send("PUT /?k=root&k2=root&top=root&/a/k=a&/a/k1=a&/a/b/c/deep=c&/ab/k=beside&/a/b/t:k=typed")
		c.finds("/a/b/c?k", "/a/:k=a")
		c.finds("/x?k", "/:k=root")
		c.finds("/a/b/c?k...", "/a/:k=a /a/:k1=a")
		c.finds("/a/b/c?top&missing&k&deep&t:k", "/:top=root /a/:k=a /a/b/t:k=typed /a/b/c/:deep=c")
		c.finds("/a?k1&k...&k2&/b/k&deep", "/:k2=root /a/:k=a /a/:k1=a")
		c.finds("/a?deep", "")
	})
}

func TestAnOlderTimestampChangesNothing(t *testing.T) {
	onEachStore(t, func(c caller) {
		c.stamped(20).send("PUT /?k=first")
		c.stamped(19).answers("PUT /?k=older&new=v&host1/k=other", "<map/>")
		c.finds("/?k&new", "/:k=first,other /:new=v")
		c.stamped(20).send("PUT /?k=equal", "DELETE /?host1/k")
		c.finds("/?k", "/:k=equal")

		c.send("POST /?k")
		c.stamped(21).send("PUT /?k=newer")
		c.stamped(30).send("POST /?k")
		c.stamped(29).send("PUT /?k=late")
		c.finds("/?k", "/:k=newer")

		c.with("TIMESTAMP", "99999999999999").send("PUT /?k=future")
		c.send("PUT /?k=now")
		c.stamped(40).send("PUT /?k=past")
		c.finds("/?k", "/:k=now")
	})
}

func TestJSONGoesInAndOut(t *testing.T) {
	c := onMock(t)
	c.inJSON().answers("PUT /c?q=1\n"+`[{"scope":"s1","type":"t","name":"a/b","values":["y","x&"]},
		{"name":"k","source":"host1","values":["\ud83d\ude00","\\ud83d"]}]`, "{}")
	c.with("Accept", "application/json").answers("GET /c?...&/s1/t:a%2Fb", `[{"scope":"/c/","type":"","name":"k","values":["\\ud83d","😀"]},
 {"scope":"/c/","type":"","name":"q","values":["1"]},
 {"scope":"/c/s1/","type":"t","name":"a/b","values":["x&","y"]}]`)
	c.inJSON().send("DELETE /c\n" + `[{"name":"k","source":"host1","values":null}]`)
	c.inJSON().answers("GET /c?k", "[]")

	for accept, want := range map[string]string{
		"*/*": "<map/>", "text/html, application/xml;q=0.9": "<map/>", "application/json;q=0": "<map/>",
		"application/json;q=0.5, text/xml": "<map/>", "application/xml;q=0.1, Application/JSON": "[]", "application/json, */*": "[]",
	} {
		c.with("Accept", accept).answers("GET /?missing", want)
	}
}

func TestTextStaysText(t *testing.T) {
	const text = "</string></set><a b='c'>&amp;\"]]>\r\n\t \\ %41+é😀\uFFFD"
	onEachStore(t, func(c caller) {
		spelled := url.QueryEscape(text)
		scope := url.QueryEscape("<&>")
		target := "/?" + spelled + "/" + scope + "/" + spelled + ":" + spelled + "=" + spelled
		c.send("PUT " + target)
		var reply struct {
			Scope  string   `xml:"entry>de.zib.vold.common.Key>scope"`
			Type   string   `xml:"entry>de.zib.vold.common.Key>type"`
			Name   string   `xml:"entry>de.zib.vold.common.Key>keyname"`
			Values []string `xml:"entry>set>string"`
		}
		ok(c.T, xml.Unmarshal([]byte(c.send("GET "+target)), &reply))
		if reply.Scope != "/<&>/" || reply.Type != text || reply.Name != text || !slices.Equal(reply.Values, []string{text}) {
			c.Errorf("the XML has %q", reply)
		}
		c.finds(target, "/<&>/"+text+":"+text+"="+text)
	})
}

func TestARequestIsOneCommit(t *testing.T) {
	store := mock.NewStore()
	c := newCaller(t, store, vold.Config{})
	for _, send := range []caller{c, c.stamped(1)} {
		for _, method := range []string{"PUT", "POST", "DELETE"} {
			store.ResetCalls()
			send.send(method + " /?a=1&/s/b=2&host1/c=3")
			if calls := store.Calls(); calls.Count(mock.Commit) != 1 || calls[len(calls)-1].Keys != 3 {
				t.Errorf("%s made the calls %s", method, calls)
			}
		}
	}
}
