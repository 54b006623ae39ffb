package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// postgres is a PostgreSQL server of the benchmark's own, with the default
// durability: each commit is synced.
type postgres struct {
	url    string
	dir    string
	server *exec.Cmd
}

func startPostgres(ctx context.Context) (_ *postgres, err error) {
	bin, err := findPostgres(ctx)
	if err != nil {
		return nil, err
	}
	p := &postgres{}
	if p.dir, err = os.MkdirTemp("", "toolq-bench-postgres-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.stop()
		}
	}()
	user, password, data := &syscall.SysProcAttr{}, rand.Text(), filepath.Join(p.dir, "data")
	if err := os.WriteFile(filepath.Join(p.dir, "password"), []byte(password), 0o644); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		user.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(p.dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	initdb := exec.CommandContext(ctx, filepath.Join(bin, "initdb"), "-D", data, "-U", "bench", "-A", "password", "--pwfile", "password", "--no-locale")
	initdb.Dir, initdb.SysProcAttr = p.dir, user
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}

	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(probe.Addr().String())
	probe.Close()
	server := exec.Command(filepath.Join(bin, "postgres"), "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "")
	server.Dir, server.SysProcAttr = p.dir, user
	if err := server.Start(); err != nil {
		return nil, err
	}
	p.server, p.url = server, fmt.Sprintf("postgres://bench:%s@127.0.0.1:%s/postgres?sslmode=disable", password, port)

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return p, poll(ctx, 50*time.Millisecond, func() (bool, error) { return p.exec(ctx, "SELECT 1") == nil, nil })
}

// findPostgres returns the folder of the server's programs. It installs them
// from conda-forge if the system has none.
func findPostgres(ctx context.Context) (string, error) {
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1]), nil
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb), nil
	}
	prefix, err := filepath.Abs("../.tools/postgresql")
	if err != nil {
		return "", err
	}
	install := exec.CommandContext(ctx, "../scripts/get-libraries", prefix, "postgresql")
	install.Stderr = os.Stderr
	return filepath.Join(prefix, "bin"), install.Run()
}

func (p *postgres) exec(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, p.url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}

func (p *postgres) stop() {
	if p.server != nil {
		_ = p.server.Process.Signal(os.Interrupt) // its fast shutdown
		_ = p.server.Wait()
	}
	os.RemoveAll(p.dir)
}
