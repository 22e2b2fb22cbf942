//go:build js && wasm

// Command wasm is the playground's engine for the static site. web/playground/worker.js runs it.
package main

import (
	"fmt"
	"syscall/js"

	"github.com/lamina/lamina/cmd/internal/studio/playground"
)

// main defines callEngine(method, requestJSON, callback), which calls callback(responseJSON, errorMessage).
func main() {
	engine := playground.NewEngine()
	js.Global().Set("callEngine", js.FuncOf(func(_ js.Value, args []js.Value) any {
		// A js.Func must not block, and reading a table waits on other goroutines.
		go call(engine, args[0].String(), args[1].String(), args[2])
		return nil
	}))
	select {}
}

func call(engine *playground.Engine, method, request string, callback js.Value) {
	defer func() {
		if cause := recover(); cause != nil { // As in net/http, a panic fails only its own request.
			callback.Invoke(nil, fmt.Sprint("internal error: ", cause))
		}
	}()
	if response, err := engine.Call(method, []byte(request)); err != nil {
		callback.Invoke(nil, err.Error())
	} else {
		callback.Invoke(string(response), nil)
	}
}
