//go:build amd64 || arm64

package cuda

import (
	"fmt"
	"reflect"

	"github.com/ebitengine/purego"
)

func loadDriver(libraryName string) (*driver, error) {
	library, err := purego.Dlopen(libraryName, purego.RTLD_NOW)
	if err != nil {
		return nil, fmt.Errorf("cannot load the NVIDIA driver (%w); install it, or in a container pass the GPU through (docker run --gpus all)", err)
	}
	d := new(driver)
	for field, function := range reflect.ValueOf(d).Elem().Fields() {
		symbol, err := purego.Dlsym(library, field.Tag.Get("symbol"))
		if err != nil {
			return nil, fmt.Errorf("the NVIDIA driver is too old: %w", err)
		}
		purego.RegisterFunc(function.Addr().Interface(), symbol)
	}
	return d, nil
}
