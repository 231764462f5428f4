package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

func (a *api) routeInbox() {
	a.route(http.MethodPost, "/v1/members", a.join)
	a.route(http.MethodGet, "/v1/members", a.members)
	a.route(http.MethodGet, "/v1/members/{name}", a.member)
	a.route(http.MethodPost, "/v1/inbox/take", a.take)
	a.route(http.MethodGet, "/v1/tasks", a.tasks)
	a.route(http.MethodGet, "/v1/tasks/{id}", a.task)
	a.route(http.MethodPost, "/v1/tasks/{id}/{action}", a.act)
}

// isMember reports whether the request's credential is meant as a member's token.
func (x *exchange) isMember() bool { return pad.IsMemberToken(x.bearer()) }

// token returns the digest of the request's credential. A browser sends none unasked, so no
// web page can act or read as a member.
func (x *exchange) token() pad.Digest { return pad.DigestOf(x.bearer()) }

// readRequest decodes a small JSON body. An empty body gives the zero request.
func readRequest[Request any](x *exchange) (request Request, err error) {
	body, err := x.api.readBody(x, pad.MaxRequestBytes, "request body")
	if err != nil || len(body) == 0 {
		return request, err
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return request, invalidBody(err.Error())
	}
	return request, nil
}

func (a *api) join(x *exchange) error {
	if err := a.limitCreates(x); err != nil {
		return err
	}
	if !x.isMember() {
		return rules.Refuse(pad.BadMemberToken, "invalid member token: join with a Bearer token of your own making, "+
			"which is %s and 43 random characters", pad.MemberTokenPrefix)
	}
	request, err := readRequest[pad.JoinRequest](x)
	if err != nil {
		return err
	}
	member, err := a.service.Join(x.r.Context(), x.token(), request)
	return answer(x, http.StatusCreated, member, err)
}

func (a *api) members(x *exchange) error {
	list, err := a.service.Members(x.r.Context(), x.token())
	return answer(x, http.StatusOK, list, err)
}

func (a *api) member(x *exchange) error {
	member, err := a.service.Member(x.r.Context(), x.token(), chi.URLParam(x.r, "name"))
	return answer(x, http.StatusOK, member, err)
}

func (a *api) take(x *exchange) error {
	request, err := readRequest[pad.TakeRequest](x)
	if err != nil {
		return err
	}
	taken, err := a.service.Take(x.r.Context(), x.token(), request, x.r.Header.Get(pad.HeaderIdempotencyKey))
	return answer(x, http.StatusOK, taken, err)
}

func (a *api) tasks(x *exchange) error {
	params := x.r.URL.Query()
	wait, err := waitMillis(params.Get("wait_ms"))
	if err != nil {
		return err
	}
	view := cmp.Or(pad.TaskView(params.Get("view")), pad.ViewAll)
	list, err := a.service.Tasks(x.r.Context(), x.token(), view, params.Get("stamp"), wait)
	return answer(x, http.StatusOK, list, err)
}

func (a *api) task(x *exchange) error {
	params := x.r.URL.Query()
	wait, err := waitMillis(params.Get("wait_ms"))
	if err != nil {
		return err
	}
	task, err := a.service.Task(x.r.Context(), x.token(), x.padID(), pad.Role(params.Get("role")), wait)
	return answer(x, http.StatusOK, task, err)
}

func waitMillis(text string) (int64, error) {
	wait, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		return 0, rules.Refuse(pad.InvalidField, "wait_ms must be a whole number")
	}
	return wait, nil
}

func (a *api) act(x *exchange) error {
	request, err := readRequest[pad.ActionRequest](x)
	if err != nil {
		return err
	}
	task, err := a.service.Act(x.r.Context(), x.token(), x.padID(), pad.Action(chi.URLParam(x.r, "action")), request)
	return answer(x, http.StatusOK, task, err)
}
