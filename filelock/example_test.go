package filelock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/padlock-kit/padlock/filelock"
)

// exampleProject returns a project with one file, rates.json, and a function that removes it.
func exampleProject() (*filelock.Project, func()) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "rates.json"), []byte(`{"vat": 20}`), 0o644); err != nil {
		log.Fatal(err)
	}
	project, err := filelock.Open(dir)
	if err != nil {
		log.Fatal(err)
	}
	return project, func() { _ = errors.Join(project.Close(), os.RemoveAll(dir)) }
}

// Lock a file to a purpose, then edit it under a grant.
func Example() {
	project, remove := exampleProject()
	defer remove()
	ctx, me, file := context.Background(), filelock.Actor{Name: "planner"}, filepath.Join(project.Dir(), "rates.json")

	if _, err := project.Lock(ctx, me, filelock.Change{Context: "VAT rates"}, file); err != nil {
		log.Fatal(err)
	}
	fmt.Println("refused:", errors.Is(filelock.Guard(project.Dir(), file), filelock.ErrRefused))

	decision, err := project.RequestEdit(ctx, me, file, "Raise the standard rate", 95)
	if err != nil || !decision.Granted {
		log.Fatal(err, decision.Message)
	}
	if err := os.WriteFile(file, []byte(`{"vat": 21}`), 0o644); err != nil {
		log.Fatal(err)
	}
	records, err := project.Update(ctx, me, filelock.Change{}, file)
	if err != nil {
		log.Fatal(err)
	}
	for _, event := range records[0].History {
		fmt.Println(event.Action)
	}
	// Output:
	// refused: true
	// lock
	// grant
	// accept
}

func ExampleProject_Check() {
	project, remove := exampleProject()
	defer remove()
	ctx, final := context.Background(), filelock.Change{State: filelock.Locked, Context: "VAT rates"}

	if _, err := project.Lock(ctx, filelock.UserActor(""), final, "rates.json"); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(project.Dir(), "rates.json"), []byte("{}"), 0o644); err != nil {
		log.Fatal(err)
	}
	report, err := project.Check(ctx, filelock.CheckOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range report.Findings {
		fmt.Println(finding.Kind, finding.FilePath)
	}
	// Output: changed rates.json
}
