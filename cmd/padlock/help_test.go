package main

import (
	"testing"

	"github.com/padlock-kit/padlock/internal/test/clitest"
)

func TestEachCommandHasAnExampleThatParses(t *testing.T) { clitest.CheckExamples(t, rootCommand) }

func TestTheSettingsPageMatchesTheFlags(t *testing.T) { clitest.CheckSettings(t, rootCommand()) }
