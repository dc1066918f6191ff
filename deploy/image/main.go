// Command image packs a caucus binary into a container image, with no Docker daemon and no base image.
// The same binary always gives the same image.
package main

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	log.SetFlags(0)
	tag := flag.String("tag", "caucus:dev", "the image's `NAME`")
	output := flag.String("o", "caucus-image.tar", "the `FILE` to write, in the form of 'docker save'")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: image [-tag NAME] [-o FILE] BINARY")
	}
	if err := write(flag.Arg(0), *tag, *output); err != nil {
		log.Fatal("image: ", err)
	}
}

func write(binaryPath, tagName, output string) error {
	tag, err := name.NewTag(tagName)
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(binaryPath)
	if err != nil {
		return err
	}
	image, err := build(binary)
	if err != nil {
		return fmt.Errorf("%s: %w", binaryPath, err)
	}
	return tarball.WriteToFile(output, tag, image)
}

func build(binary []byte) (v1.Image, error) {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return nil, fmt.Errorf("it was built with GOOS=%s CGO_ENABLED=%s; an image with no libraries needs GOOS=linux CGO_ENABLED=0",
			settings["GOOS"], settings["CGO_ENABLED"])
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: settings["GOARCH"], RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/caucus"}, User: "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.title": "caucus", "org.opencontainers.image.licenses": "Apache-2.0",
				"org.opencontainers.image.version": info.Main.Version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	layer, err := layerOf(binary)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func layerOf(binary []byte) (v1.Layer, error) {
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	if err := files.WriteHeader(&tar.Header{Name: "caucus", Mode: 0o755, Size: int64(len(binary))}); err != nil {
		return nil, err
	}
	if _, err := files.Write(binary); err != nil {
		return nil, err
	}
	if err := files.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil })
}
