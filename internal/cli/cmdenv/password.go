package cmdenv

import (
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/adminclient"
	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/errs"
)

// PasswordVariable names the environment variable that has a destination's password.
const PasswordVariable = "KVMAP_DESTINATION_PASSWORD"

// PasswordFlag adds the flag for the file that [WithPassword] takes.
func PasswordFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "password-file", "", "the `FILE` that has the destination's password (default $"+PasswordVariable+")")
}

// serverURL matches a URL's scheme, its login if any, and the rest. Package url refuses
// some lists of hosts.
var serverURL = regexp.MustCompile(`(?s)^([^/]+://)(?:([^/?#]*)@)?(.*)$`)

// WithPassword returns a server's URL with the password from a file, or for "" from the
// environment. A URL that has a password, or needs none, ignores the environment.
func WithPassword(destination, file string) (string, error) {
	_, isFile := fileurl.Parse(destination)
	parts := serverURL.FindStringSubmatch(destination)
	takesOne := !isFile && !adminclient.IsURL(destination) && parts != nil && !strings.Contains(parts[2], ":")
	if !takesOne && file != "" {
		return "", errs.New(errs.ErrInvalid, "--password-file is for the URL of a server that has no password in it")
	}
	password, err := readPassword(file)
	if err != nil {
		return "", err
	}
	if !takesOne || password == "" {
		return destination, nil
	}
	return parts[1] + parts[2] + url.UserPassword("", password).String() + "@" + parts[3], nil
}

func readPassword(file string) (string, error) {
	if file == "" {
		return os.Getenv(PasswordVariable), nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	password := strings.TrimRight(string(text), "\r\n")
	if password == "" || strings.Contains(password, "\n") {
		return "", errs.New(errs.ErrInvalid, "%s must have one line, with the password", file)
	}
	return password, nil
}
