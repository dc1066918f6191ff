package web

import (
	"encoding/json"
	"net/http"

	"github.com/caucus/caucus"
)

// holder names a term in JSON. Both fields are null when there is no leader.
type holder struct {
	Leader *string `json:"leader"`
	Token  *uint64 `json:"token"`
}

func holderOf(leadership caucus.Leadership) holder {
	if leadership.Leader == "" {
		return holder{}
	}
	return holder{&leadership.Leader, &leadership.Token}
}

// leaderHandler says 200 only with a reservation, so that the lead cannot pass on, even by a
// planned handover, within the time that the answer vouches for.
func leaderHandler(node Node) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var answer struct {
			holder
			ValidFor int64 `json:"valid_for_ms"`
		}
		term := node.Term()
		if term != nil {
			answer.ValidFor = term.Reserve().Milliseconds()
		}
		w.Header().Set("Content-Type", "application/json")
		if answer.ValidFor > 0 {
			answer.holder = holderOf(caucus.Leadership{Leader: node.Name(), Token: term.Token()})
		} else {
			answer.holder = holderOf(node.Leader())
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(answer)
	}
}
