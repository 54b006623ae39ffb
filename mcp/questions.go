package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/job"
	"toolq/producers"
	"toolq/toolsets"
)

// elicitTime is how long a form stays open. The question outlasts it.
const elicitTime = 10 * time.Minute

// canElicit reports whether the client can show the user a form.
func (p peer) canElicit() bool {
	e := p.capabilities.Elicitation
	return e != nil && (e.Form != nil || e.URL == nil)
}

// questionKey names a question among a client's input requests. It is never
// used for another one.
func questionKey(q job.Question) string { return q.ID + "@" + q.JobID }

// elicitation words a question as a form.
func elicitation(q job.Question) *sdk.ElicitParams {
	var schema jsonschema.Schema
	_ = json.Unmarshal(q.Schema, &schema) // a worker marshalled it from the same type
	schema.AdditionalProperties = nil     // forms know only part of JSON Schema
	for _, field := range schema.Properties {
		if field.Format == toolsets.FormatPath {
			field.Format = ""
		}
	}
	message := q.Message
	if q.Picture != nil {
		message += "\n\nA picture goes with this question: " + jobURI(q.JobID, partPicture)
	}
	return &sdk.ElicitParams{Mode: "form", Message: message, RequestedSchema: &schema}
}

// elicit puts a job's question to the user of a client that has a session. The
// form is withdrawn if the answer comes from elsewhere. See respond for the results.
func elicit(ctx context.Context, client *producers.Client, p peer, j job.Job, meta sdk.Meta) (_ job.Job, moved bool, err error) {
	q := *j.Asking()
	formCtx, withdraw := context.WithTimeout(ctx, elicitTime)
	var watching sync.WaitGroup
	watching.Go(func() {
		_, err := client.Watch(formCtx, j.ID, func(j job.Job) bool { return isAsking(j, q) })
		moved = err == nil
		withdraw()
	})
	params := elicitation(q)
	params.Meta = meta
	response, err := p.session.Elicit(formCtx, params)
	withdraw()
	watching.Wait()
	if err != nil { // the question stays open for the other ways to answer it
		j, err = client.Get(ctx, j.ID)
		return j, moved, err
	}
	return respond(ctx, client, j, q, response)
}

func isAsking(j job.Job, q job.Question) bool {
	open := j.Asking()
	return open != nil && questionKey(*open) == questionKey(q)
}

// respond applies what the user did with a form, and returns the job as it then
// stands. moved is false if they closed the form, which leaves the question open.
// Declining means "no" to a yes-or-no question, and cancels the job that asked any other.
func respond(ctx context.Context, client *producers.Client, j job.Job, q job.Question, response *sdk.ElicitResult) (_ job.Job, moved bool, err error) {
	fields := slices.Collect(maps.Keys(elicitation(q).RequestedSchema.(*jsonschema.Schema).Properties))
	switch {
	case response.Action == "accept":
		err = answer(ctx, client, q, response.Content)
	case response.Action != "decline":
		return j, false, nil
	case slices.Equal(fields, []string{toolsets.ConfirmField}):
		err = answer(ctx, client, q, map[string]any{toolsets.ConfirmField: false})
	default:
		_, err = client.Cancel(ctx, q.JobID)
	}
	if err != nil && !job.HasCode(err, job.CodeConflict) { // a conflict means that another answer came first
		return j, false, fmt.Errorf("%s is still waiting for its answer: %w", j, err)
	}
	j, err = client.Get(ctx, j.ID)
	return j, true, err
}

func answer(ctx context.Context, client *producers.Client, q job.Question, content map[string]any) error {
	checked, err := toolsets.CheckAnswer(q, content)
	if err == nil {
		_, err = client.Answer(ctx, q, checked)
	}
	return err
}
