// Package cuda trains networks on an NVIDIA GPU, through the driver alone.
//
// One generated kernel (generated.ptx, from ../kernel/gen) trains any number of networks at once. For
// each, this package lays out an arena of device memory and writes a program that the kernel interprets.
// A dispatcher divides the GPU's blocks among the networks that have steps to make.
//
// No program uses it yet: the kernel has not run on a GPU. The tests in gpu_test.go check it on one.
package cuda

import (
	"cmp"
	_ "embed"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/lamina/lamina/internal/sysmem"
)

//go:embed generated.ptx
var kernelSource string

const (
	driverLibrary = "libcuda.so.1"
	// The kernel needs bfloat16 tensor cores, and PTX 7.8 from CUDA 11.8.
	minComputeMajor  = 8
	minDriverVersion = 11080
)

// Device is a GPU with the training kernel loaded. It implements fit.Device, and is safe for concurrent use.
type Device struct {
	// Name is the model of the GPU.
	Name string

	driver            *driver
	context, function handle
	geometry
	// Copies have a stream of their own, so that they overlap the kernel.
	computeStream, copyStream handle
	copyMutex                 sync.Mutex
	// blockTable holds the blockRecords of a launch.
	blockTable address
	memory     memoryPool
	dispatcher dispatcher
}

// CheckDriver reports, within milliseconds, whether the NVIDIA driver is missing.
func CheckDriver() error {
	_, err := loadDriver(driverLibrary)
	return err
}

// Open prepares the GPU with the given index. Its context lasts as long as the process.
func Open(index int) (*Device, error) {
	driver, err := loadDriver(driverLibrary)
	if err != nil {
		return nil, err
	}
	return openDevice(driver, index)
}

func openDevice(api *driver, index int) (*Device, error) {
	var version, count, device int32
	if err := api.check("initializing the NVIDIA driver", api.Init(0)); err != nil {
		return nil, err
	}
	if err := cmp.Or(api.check("reading the driver's version", api.GetVersion(&version)), api.check("counting GPUs", api.GetDeviceCount(&count))); err != nil {
		return nil, err
	}
	if version < minDriverVersion {
		return nil, fmt.Errorf("the NVIDIA driver supports CUDA %d.%d, and training needs 11.8 or later (driver 520)", version/1000, version%1000/10)
	}
	if index < 0 || index >= int(count) {
		return nil, fmt.Errorf("there is no GPU with index %d: the driver reports %d, counted from 0", index, count)
	}
	if err := api.check("selecting the GPU", api.GetDevice(&device, int32(index))); err != nil {
		return nil, err
	}
	d := &Device{driver: api}
	if err := d.readProperties(device); err != nil {
		return nil, err
	}
	if err := api.check("creating a context on "+d.Name, api.RetainContext(&d.context, device)); err != nil {
		return nil, err
	}
	if err := d.withContext(d.loadKernel); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Device) readProperties(device int32) error {
	api, name := d.driver, make([]byte, 256)
	err := api.check("reading the GPU's name", api.GetDeviceName(&name[0], int32(len(name)-1), device))
	getAttribute := func(attribute int32) int {
		var value int32
		err = cmp.Or(err, api.check("reading the GPU's attributes", api.GetDeviceAttribute(&value, attribute, device)))
		return int(value)
	}
	d.Name = readCString(&name[0])
	major, minor, isCooperative := getAttribute(attributeComputeMajor), getAttribute(attributeComputeMinor), getAttribute(attributeCooperative) != 0
	d.geometry = newGeometry(getAttribute(attributeProcessorCount), getAttribute(attributeMaxSharedBytes))
	switch {
	case err != nil:
		return err
	case major < minComputeMajor:
		return fmt.Errorf("%s has compute capability %d.%d, and training needs %d.0 or later (Ampere)", d.Name, major, minor, minComputeMajor)
	case !isCooperative:
		return fmt.Errorf("%s does not support cooperative launches, which training needs", d.Name)
	}
	return nil
}

func (d *Device) loadKernel() error {
	api := d.driver
	var module handle
	if err := api.check("compiling the training kernel", api.LoadModule(&module, kernelSource)); err != nil {
		return err
	}
	if err := api.check("loading the training kernel", api.GetFunction(&d.function, module, "train")); err != nil {
		return err
	}
	var free, total uint64
	err := cmp.Or(
		api.check("reserving shared memory", api.SetFunctionLimit(d.function, functionMaxSharedBytes, int32(d.sharedBytes))),
		api.check("creating a stream", api.CreateStream(&d.computeStream, streamNonBlocking)),
		api.check("creating a stream", api.CreateStream(&d.copyStream, streamNonBlocking)),
		api.check("allocating GPU memory", api.Allocate(&d.blockTable, 4*d.blockCount*sizeOf[blockRecord]())),
		api.check("measuring GPU memory", api.GetMemoryInfo(&free, &total)),
	)
	// The driver rounds allocations up, and needs some memory itself.
	d.memory.capacity = footprint{deviceBytes: int64(free) / 10 * 9, hostBytes: sysmem.Limit() / 4}
	return err
}

// withContext runs calls to the driver, which finds the context through the calling thread.
func (d *Device) withContext(calls func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.driver.check("selecting the GPU's context", d.driver.SetContext(d.context)); err != nil {
		return err
	}
	return calls()
}

// write and read copy on a stream, and wait for it.
func (d *Device) write(stream handle, to address, data []byte) error {
	return d.finishCopy(stream, d.driver.CopyToDevice(to, unsafe.Pointer(&data[0]), len(data), stream), data)
}

func (d *Device) read(stream handle, from address, data []byte) error {
	return d.finishCopy(stream, d.driver.CopyToHost(unsafe.Pointer(&data[0]), from, len(data), stream), data)
}

func (d *Device) finishCopy(stream handle, started result, data []byte) error {
	defer runtime.KeepAlive(data)
	return d.driver.check("copying between the host and the GPU", cmp.Or(started, d.driver.Synchronize(stream)))
}

// transfer runs one copy at a time, since a thread that waits for the driver spins.
func (d *Device) transfer(direction func(handle, address, []byte) error, memory address, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	d.copyMutex.Lock()
	defer d.copyMutex.Unlock()
	return d.withContext(func() error { return direction(d.copyStream, memory, data) })
}
