package egress

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// serve runs handler until the test ends. end ends its requests' contexts, as a container's exit does.
func serve(t *testing.T, handler http.Handler) (address string, end func()) {
	ctx, end := context.WithCancel(t.Context())
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), end
}

func get(t *testing.T, proxyAddress, link string) (status int, body string) {
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Host: proxyAddress})}}
	defer client.CloseIdleConnections()
	reply, err := client.Get(link)
	must(t, err)
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	must(t, err)
	return reply.StatusCode, string(content)
}

func TestNothingIsReachedUntilItIsListed(t *testing.T) {
	other, _ := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("reached") }))
	site, _ := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, "http://"+other, http.StatusFound)
		}
		fmt.Fprint(w, r.RequestURI)
	}))
	list, asked := listOf(t), make(chan string, 2)
	address, _ := serve(t, list.Proxy("t1", func(entry string) { asked <- entry }))
	status, body := get(t, address, "http://"+site)
	if status != http.StatusForbidden || !strings.Contains(body, "padlock crew egress allow "+site) {
		t.Fatalf("%d %s", status, body)
	}
	must(t, Open(list.dir).Allow(<-asked))
	if _, body := get(t, address, "http://"+site+"/a%2Fb?c;d"); body != "/a%2Fb?c;d" {
		t.Error(body)
	}
	if status, _ := get(t, address, "http://"+site+"/away"); status != http.StatusForbidden {
		t.Errorf("a redirect to another port got %d", status)
	}
	denials, err := list.Denials()
	if len(denials) != 2 || denials[0].Entry != site || denials[1].Entry != other || denials[0].Task != "t1" {
		t.Errorf("%v, %v", denials, err)
	}
}

// loopbackResolver answers every name with 127.0.0.1, and counts the questions.
func loopbackResolver(questions *atomic.Int32) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		questions.Add(1)
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			packet := make([]byte, 1024)
			n, _ := server.Read(packet)
			var message dnsmessage.Message
			if n < 2 || message.Unpack(packet[2:n]) != nil {
				return
			}
			message.Response, message.RecursionAvailable = true, true
			if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			answer, _ := message.Pack()
			_, _ = server.Write(append([]byte{0, byte(len(answer))}, answer...))
		}()
		return client, nil
	}}
}

func TestNameIsJudgedOnTheAddressThatIsDialled(t *testing.T) {
	site, _ := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) }))
	name := strings.Replace(site, "127.0.0.1", "site.test", 1)
	var questions atomic.Int32
	list := listOf(t)
	handler := list.Proxy("t1", nil).(*proxy)
	handler.resolver = loopbackResolver(&questions)
	address, _ := serve(t, handler)
	if status, _ := get(t, address, "http://"+name); status != http.StatusForbidden || questions.Load() > 0 {
		t.Errorf("an unlisted name got %d, after %d DNS questions", status, questions.Load())
	}
	must(t, list.Allow(name))
	if _, body := get(t, address, "http://"+name); !strings.Contains(body, "private address "+site) {
		t.Error(body)
	}
	must(t, list.Allow(site))
	if _, body := get(t, address, "http://"+name); body != name {
		t.Error(body)
	}
}

func TestOpenConnectionsEnd(t *testing.T) {
	site, _ := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "started")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	for _, request := range []string{
		"CONNECT SITE HTTP/1.1\r\nHost: SITE\r\n\r\nGET / HTTP/1.1\r\nHost: SITE\r\n\r\n",
		"GET http://SITE/ HTTP/1.1\r\nHost: SITE\r\n\r\n",
	} {
		for _, denied := range []bool{true, false} {
			list := listOf(t, site)
			address, endContainer := serve(t, list.Proxy("t1", nil))
			agent, err := net.Dial("tcp", address)
			must(t, err)
			defer agent.Close()
			must(t, agent.SetDeadline(time.Now().Add(time.Minute)))
			fmt.Fprint(agent, strings.ReplaceAll(request, "SITE", site))
			reply := bufio.NewReader(agent)
			for line := ""; line != "started\n"; {
				line, err = reply.ReadString('\n')
				must(t, err)
			}
			if denied {
				must(t, Open(list.dir).Deny(site))
			} else {
				endContainer()
			}
			_, err = io.ReadAll(reply)
			must(t, err)
		}
	}
}

func TestOneTaskCannotFloodTheDenials(t *testing.T) {
	list := listOf(t)
	for _, task := range []string{"quiet", "noisy"} {
		handler := list.Proxy(task, func(string) { <-t.Context().Done() })
		for i := range map[string]int{"quiet": 1, "noisy": 2000}[task] {
			request := httptest.NewRequest(http.MethodConnect, fmt.Sprintf("h%d.test:443", i/2), nil)
			handler.ServeHTTP(httptest.NewRecorder(), request)
		}
	}
	denials, err := list.Denials()
	if len(denials) != 1+maxTaskDenials || denials[0].Task != "quiet" || denials[0].Entry != "h0.test" {
		t.Errorf("%v, %v", denials, err)
	}
}
