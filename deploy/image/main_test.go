package main

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// compile builds a program that does nothing, since caucus itself would take minutes.
func compile(t *testing.T, cgo string) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600))
	cmd := exec.Command("go", "build", "-o", "program", "main.go")
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOOS=linux", "CGO_ENABLED="+cgo), t.Output()
	must(t, cmd.Run())
	return filepath.Join(dir, "program")
}

func TestTheImageHoldsTheBinaryAndRepeats(t *testing.T) {
	binary, first, second := compile(t, "0"), filepath.Join(t.TempDir(), "1.tar"), filepath.Join(t.TempDir(), "2.tar")
	must(t, write(binary, "caucus:test", first))
	must(t, write(binary, "caucus:test", second))
	if !bytes.Equal(read(t, first), read(t, second)) {
		t.Error("one binary gave two different images")
	}
	image, err := tarball.ImageFromPath(first, nil)
	must(t, err)
	must(t, validate.Image(image))
	config, err := image.ConfigFile()
	must(t, err)
	if !slices.Equal(config.Config.Entrypoint, []string{"/caucus"}) || config.Config.User != "65532:65532" || config.Architecture == "" {
		t.Errorf("the config is %+v", config)
	}
	files := tar.NewReader(mutate.Extract(image))
	header, err := files.Next()
	must(t, err)
	content, err := io.ReadAll(files)
	must(t, err)
	if header.Name != "caucus" || header.Mode != 0o755 || !bytes.Equal(content, read(t, binary)) {
		t.Errorf("the image holds %s with the mode %o and %d bytes", header.Name, header.Mode, len(content))
	}
}

func TestABinaryThatMayNeedLibrariesIsRefused(t *testing.T) {
	if _, err := build(read(t, compile(t, "1"))); err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=0") {
		t.Errorf("the error is %v", err)
	}
}
