package main

import (
	"cmp"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/keyfile"
	"github.com/kvmap/kvmap/internal/cli/serve"
	"github.com/kvmap/kvmap/internal/cli/ui"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
)

// app holds the flags that every command has.
type app struct {
	cmdenv.Env
	zone    string
	keyFile string
	// started says that the command line has been understood.
	started bool
}

// commands lists the root's commands, in the order of its help.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.entitiesCommand(), a.structsCommand(), a.getCommand(), a.queryCommand(), a.watchCommand(), a.verifyCommand(), a.statusCommand(),
		a.putCommand(), a.setCommand(), a.deleteCommand(), a.kvCommand(),
		a.exportCommand(), a.importCommand(), a.copyCommand(), a.backupCommand(), a.restoreCommand(), a.compactCommand(), a.reindexCommand(),
		a.unlockCommand(),
		keygenCommand(), a.rekeyCommand(), a.aerospikeCommand(),
		ui.Command(&a.Env), serve.Command(&a.Env),
	}
}

func init() { cobra.EnableCommandSorting = false }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "kvmap",
		Short: "Look at, change and move the data in a kvmap store",
		Long: `Look at, change and move the data in a kvmap store, without its Go types.

A store is the path of a bbolt file, or a URL: pebble:DIR, sqlite:PATH,
postgres://…, mongodb://…, mongodb+srv://…, redis://…, etcd://… or
aerospike://…. With http://… or https://… it is the admin handler of a
running program, whose token is in $KVMAP_TOKEN.

` + cmdenv.ExitCodeHelp,
		Example: `  export KVMAP_STORE=app.db
  kvmap entities
  kvmap query users City=Prague 'Age>=18' --order -Created --limit 20
  kvmap export > app.jsonl`,
		Version:            version(),
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true, // see guessCommand
		PersistentPreRunE:  a.start,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.Store, "store", "s", "", "the store's file or `URL` (default $KVMAP_STORE)")
	flags.BoolVar(&a.JSON, "json", false, "print JSON, one value on each line")
	flags.StringVar(&a.zone, "zone", "", "the time `ZONE` of times that have no offset: UTC, Local or the like of Europe/Prague")
	flags.StringVar(&a.keyFile, "key-file", "", "the `FILE` of encryption keys, one on each line (default $KVMAP_KEY_FILE, or keys in $KVMAP_KEYS)")
	root.AddCommand(a.commands()...)
	refuseUnknownTopics(root)
	return root
}

// refuseUnknownTopics makes cobra's own commands fail on a word that they do not
// know, where they would print their help and succeed.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.RunE = showHelp // cobra checks the arguments only of a command that runs
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				found, rest, err := root.Find(topic)
				return cmp.Or(err, cobra.NoArgs(found, rest))
			}
		}
	}
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// start runs before any command, once its arguments and flags are parsed.
func (a *app) start(cmd *cobra.Command, _ []string) (err error) {
	a.started = true
	if cmd.Name() != "keygen" { // which may be making the file that the environment names
		if err := a.loadKeys(); err != nil {
			return err
		}
	}
	if a.zone == "" {
		return nil
	}
	a.Input.Zone, err = time.LoadLocation(a.zone)
	if err != nil {
		return errs.New(errs.ErrInvalid, "--zone is %q: give UTC, Local or the like of Europe/Prague", a.zone)
	}
	return nil
}

func (a *app) loadKeys() error {
	keys, err := keyfile.Load(a.keyFile)
	if err != nil || keys == nil {
		return err
	}
	a.Keys, err = crypt.NewKeyring(keys...)
	return err
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: showHelp}
	cmd.AddCommand(commands...)
	return cmd
}
