package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path/filepath"
	"testing"
	"time"
)

func TestRunningProgramSeesAChangeAndKeepsEarlierOnes(t *testing.T) {
	url := "sqlite:" + filepath.Join(t.TempDir(), "settings.db")
	set := func(key, value string) {
		if err := run(t.Context(), io.Discard, url, []string{key, value}); err != nil {
			t.Error(err)
		}
	}
	set("name", "Ada")

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	printed, out := io.Pipe()
	go func() { out.CloseWithError(run(ctx, out, url, nil)) }()
	lines := bufio.NewScanner(printed)
	for _, want := range []string{"Hello, Ada!", "Ahoj, Ada!"} {
		lines.Scan()
		if lines.Text() != want {
			t.Errorf("got %q, want %q", lines.Text(), want)
		}
		set("greeting", "Ahoj")
	}
	stop()
	if lines.Scan() || !errors.Is(lines.Err(), context.Canceled) {
		t.Errorf("got %q and error %v, want the program to stop", lines.Text(), lines.Err())
	}
}

func TestUnknownSettingIsRefused(t *testing.T) {
	if err := run(t.Context(), io.Discard, "mem:", []string{"colour", "red"}); err == nil {
		t.Error("the setting was accepted")
	}
}
