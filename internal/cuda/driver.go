package cuda

import (
	"fmt"
	"unsafe"
)

// result is the driver's CUresult.
type result int32

// Values from cuda.h.
const (
	success       result = 0
	errorNoMemory result = 2

	attributeProcessorCount = 16
	attributeComputeMajor   = 75
	attributeComputeMinor   = 76
	attributeCooperative    = 95
	attributeMaxSharedBytes = 97

	functionMaxSharedBytes = 8
	streamNonBlocking      = 1
)

// handle is an opaque pointer of the driver, and address a pointer into device memory.
type (
	handle  uintptr
	address uint64
)

// driver holds the functions of the CUDA driver API. Each tag is the name of the symbol.
type driver struct {
	Init                func(flags uint32) result                                         `symbol:"cuInit"`
	GetVersion          func(version *int32) result                                       `symbol:"cuDriverGetVersion"`
	GetErrorString      func(code result, text **byte) result                             `symbol:"cuGetErrorString"`
	GetDeviceCount      func(count *int32) result                                         `symbol:"cuDeviceGetCount"`
	GetDevice           func(device *int32, ordinal int32) result                         `symbol:"cuDeviceGet"`
	GetDeviceName       func(name *byte, size, device int32) result                       `symbol:"cuDeviceGetName"`
	GetDeviceAttribute  func(value *int32, attribute, device int32) result                `symbol:"cuDeviceGetAttribute"`
	RetainContext       func(context *handle, device int32) result                        `symbol:"cuDevicePrimaryCtxRetain"`
	SetContext          func(context handle) result                                       `symbol:"cuCtxSetCurrent"`
	LoadModule          func(module *handle, source string) result                        `symbol:"cuModuleLoadData"`
	GetFunction         func(function *handle, module handle, name string) result         `symbol:"cuModuleGetFunction"`
	SetFunctionLimit    func(function handle, attribute, value int32) result              `symbol:"cuFuncSetAttribute"`
	CreateStream        func(stream *handle, flags uint32) result                         `symbol:"cuStreamCreate"`
	Synchronize         func(stream handle) result                                        `symbol:"cuStreamSynchronize"`
	GetMemoryInfo       func(free, total *uint64) result                                  `symbol:"cuMemGetInfo_v2"`
	Allocate            func(memory *address, size int) result                            `symbol:"cuMemAlloc_v2"`
	Free                func(memory address) result                                       `symbol:"cuMemFree_v2"`
	Fill                func(to address, value byte, size int, stream handle) result      `symbol:"cuMemsetD8Async"`
	CopyToDevice        func(to address, from unsafe.Pointer, size int, on handle) result `symbol:"cuMemcpyHtoDAsync_v2"`
	CopyToHost          func(to unsafe.Pointer, from address, size int, on handle) result `symbol:"cuMemcpyDtoHAsync_v2"`
	LaunchCooperatively launchFunc                                                        `symbol:"cuLaunchCooperativeKernel"`
}

type launchFunc func(function handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32, stream handle, arguments **address) result

// check turns the result of a call into an error that names the operation.
func (d *driver) check(operation string, code result) error {
	if code == success {
		return nil
	}
	description, text := "unknown error", (*byte)(nil)
	if d.GetErrorString(code, &text) == success {
		description = readCString(text)
	}
	return fmt.Errorf("%s: %s (CUDA error %d)", operation, description, code)
}

func readCString(start *byte) string {
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(start), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(start, length))
}

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// asBytes returns a view of records in the byte order of the host, which every GPU shares.
func asBytes[T any](records []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(records))), len(records)*sizeOf[T]())
}
