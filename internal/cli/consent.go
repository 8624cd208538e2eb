package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// consent holds the flags of a command that shows something and acts on a yes.
type consent struct {
	digest, comment string
	yes             bool
}

func (c *consent) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.digest, "digest", "", "the digest of what you saw; nothing is asked")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "go ahead with it as it stands, without asking")
	cmd.Flags().StringVar(&c.comment, "comment", "", "kept in the log")
}

// ask shows what a digest stands for, and takes the digest if the person says yes.
func (c *consent) ask(ctx context.Context, question, digest string, shown func(*table)) error {
	if err := printTable(os.Stderr, shown); err != nil {
		return err
	}
	if c.digest = digest; !c.yes && !confirmed(ctx, question) {
		return errors.New("not approved, so nothing was done; to go ahead without being asked, give --digest " + digest)
	}
	return nil
}

func confirmed(ctx context.Context, question string) bool {
	fmt.Fprintf(os.Stderr, "\n%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes"
	case <-ctx.Done():
		return false
	}
}
