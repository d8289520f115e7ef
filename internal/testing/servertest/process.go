package servertest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

const (
	// waitLimit bounds each wait for a server. It is long because the machine may be loaded.
	waitLimit = 30 * time.Second
	// pollInterval is the pause between two looks at whether a wait is over.
	pollInterval = 10 * time.Millisecond
)

// process is one run of a server's program.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// command returns a command that runs in the server's folder, with an environment that can neither
// configure the server nor translate its log.
func (s *Server) command(program string, args ...string) (*exec.Cmd, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}
	if err := setChildAttributes(cmd, s.engine); err != nil {
		return nil, err
	}
	return cmd, nil
}

// launch starts cmd and waits until it logs the engine's ready message.
func launch(cmd *exec.Cmd, engine *Engine) (*process, error) {
	log, err := os.Create(filepath.Join(cmd.Dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log

	p := &process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends Pdeathsig when the thread that started the child ends, so keep that thread.
		runtime.LockOSThread()
		defer close(p.exited)
		started <- cmd.Start()
		_ = cmd.Wait() // the log says more than the status
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	if err := p.awaitLog(log.Name(), engine.readyMessage); err != nil {
		p.end(engine.crashSignal)
		return nil, err
	}
	return p, nil
}

// awaitLog waits until the log has a message.
func (p *process) awaitLog(logPath, message string) error {
	timeout := time.After(waitLimit)
	for {
		log, err := os.ReadFile(logPath)
		if err != nil {
			return err
		}
		if bytes.Contains(log, []byte(message)) {
			return nil
		}
		select {
		case <-p.exited:
			return p.errorWithLog("exited", logPath)
		case <-timeout:
			return p.errorWithLog("did not get ready", logPath)
		case <-time.After(pollInterval):
		}
	}
}

func (p *process) errorWithLog(what, logPath string) error {
	log, _ := os.ReadFile(logPath) // only for the message
	return fmt.Errorf("%s %s:\n%s", p.cmd.Path, what, log)
}

// end sends a signal and waits for the process to exit. It kills one that takes too long.
func (p *process) end(signal os.Signal) {
	if err := p.cmd.Process.Signal(signal); err == nil {
		select {
		case <-p.exited:
		case <-time.After(waitLimit):
		}
	}
	_ = p.cmd.Process.Kill() // fails only if it is gone
	<-p.exited
}
