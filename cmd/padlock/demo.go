package main

import (
	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Hand off, verify, tamper and see the refusal, with nothing running",
		Args:  takesArguments(0, 0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout()) },
	}
}
