package cuda

import (
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"unsafe"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

// mockGPU is a driver that tracks allocations, and whose kernel only reports its steps as made.
type mockGPU struct {
	driver
	version, computeMajor int32
	// freeBytes is what can be allocated, and reportedBytes what the driver claims.
	freeBytes, reportedBytes int

	mutex       sync.Mutex
	allocations []int
}

func newMockGPU(memoryBytes int) *mockGPU {
	m := &mockGPU{version: 13000, computeMajor: 9, freeBytes: memoryBytes, reportedBytes: memoryBytes}
	for _, function := range reflect.ValueOf(&m.driver).Elem().Fields() {
		setResult(function, success)
	}
	const blockTable = 1 << 40
	m.GetErrorString = func(_ result, text **byte) result { *text = &[]byte("mock failure\x00")[0]; return success }
	m.GetVersion = func(version *int32) result { *version = m.version; return success }
	m.GetDeviceCount = func(count *int32) result { *count = 1; return success }
	m.GetDeviceName = func(name *byte, size, _ int32) result { copy(unsafe.Slice(name, size), "Mock GPU"); return success }
	m.GetMemoryInfo = func(free, _ *uint64) result { *free = uint64(m.reportedBytes); return success }
	m.GetDeviceAttribute = func(value *int32, attribute, _ int32) result {
		*value = map[int32]int32{attributeProcessorCount: 4, attributeComputeMajor: m.computeMajor, attributeCooperative: 1, attributeMaxSharedBytes: 99 << 10}[attribute]
		return success
	}
	m.Allocate = func(memory *address, size int) result {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		if size > m.freeBytes {
			return errorNoMemory
		}
		m.freeBytes, m.allocations = m.freeBytes-size, append(m.allocations, size)
		*memory = address(len(m.allocations)) * blockTable
		return success
	}
	m.Free = func(memory address) result {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.freeBytes += m.allocations[memory/blockTable-1]
		return success
	}
	m.CopyToHost = func(to unsafe.Pointer, from address, size int, _ handle) result {
		if from == blockTable {
			blocks := unsafe.Slice((*blockRecord)(to), size/sizeOf[blockRecord]())
			for i := range blocks {
				blocks[i].Step++
			}
		}
		return success
	}
	return m
}

func setResult(function reflect.Value, code result) {
	function.Set(reflect.MakeFunc(function.Type(), func([]reflect.Value) []reflect.Value { return []reflect.Value{reflect.ValueOf(code)} }))
}

func expectError(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got error %v, expected one with %q", err, expected)
	}
}

func TestUnusableGPUsAreExplained(t *testing.T) {
	_, err := loadDriver("libcuda-absent.so.1")
	if err == nil || !strings.Contains(err.Error(), "cannot load the NVIDIA driver") && !strings.Contains(err.Error(), "needs Linux") {
		t.Errorf("a missing driver gave %v", err)
	}
	oldDriver, oldGPU := newMockGPU(1<<30), newMockGPU(1<<30)
	oldDriver.version, oldGPU.computeMajor = 11040, 7
	_, err = openDevice(&oldDriver.driver, 0)
	expectError(t, err, "supports CUDA 11.4, and training needs 11.8")
	_, err = openDevice(&oldGPU.driver, 0)
	expectError(t, err, "Mock GPU has compute capability 7.0")
	_, err = openDevice(&oldGPU.driver, 3)
	expectError(t, err, "no GPU with index 3")
}

func TestEveryDriverCallIsChecked(t *testing.T) {
	rows := &nn.Batch{Rows: 2, Numbers: []float32{1, 2, 3, 4}, Targets: []float32{1, 2}}
	for field := range reflect.TypeFor[driver]().Fields() {
		if field.Name == "GetErrorString" || field.Name == "Free" {
			continue
		}
		m := newMockGPU(1 << 30)
		setResult(reflect.ValueOf(&m.driver).Elem().FieldByIndex(field.Index), 999)
		device, err := openDevice(&m.driver, 0)
		if err == nil {
			_, err = fit.Train(t.Context(), newSimpleNetwork(), fit.InMemory(rows), fit.Config{Epochs: 1}, fit.Options{Device: device})
		}
		t.Run(field.Name, func(t *testing.T) { expectError(t, err, "mock failure (CUDA error 999)") })
	}
}

func TestLearnersWaitForMemory(t *testing.T) {
	network, options := newSimpleNetwork(), fit.DeviceOptions{Batch: 8, RowCount: 1 << 20}
	// Each takes over 16 MiB. In the second case another process has taken memory that the driver reported.
	for _, reportedBytes := range []int{40 << 20, 1 << 30} {
		synctest.Test(t, func(t *testing.T) {
			m := newMockGPU(40 << 20)
			m.reportedBytes = reportedBytes
			device := testutil.Must(openDevice(&m.driver, 0))
			first, second := testutil.Must(device.NewLearner(network, options)), testutil.Must(device.NewLearner(network, options))
			defer second.Close()
			admitted := make(chan fit.DeviceLearner, 1)
			go func() { admitted <- testutil.Must(device.NewLearner(network, options)) }()
			if synctest.Wait(); len(admitted) > 0 {
				t.Fatal("a third learner was admitted")
			}
			first.Close()
			third := <-admitted
			defer third.Close()
			if actual := third.Limits().RowCount; actual != options.RowCount {
				t.Errorf("the third learner holds %d rows, expected %d", actual, options.RowCount)
			}
		})
	}
}

func TestRowsThatDoNotFitAreStreamed(t *testing.T) {
	device := testutil.Must(openDevice(&newMockGPU(8<<20).driver, 0))
	learner := testutil.Must(device.NewLearner(newSimpleNetwork(), fit.DeviceOptions{Batch: 8, RowCount: 1 << 20}))
	if actual := learner.Limits().RowCount; actual < 8 || actual >= 1<<20 {
		t.Errorf("the learner holds %d rows", actual)
	}
	_, err := learner.Run([]fit.DeviceStep{{RowCount: 1}}, []int32{1 << 19}, 0)
	expectError(t, err, "does not fit the limits")
	learner.Close()

	_, err = device.NewLearner(newSimpleNetwork(nn.Dense(1000, nn.ReLU), nn.Dense(1000, nn.ReLU)), fit.DeviceOptions{Batch: 8})
	if expectError(t, err, "which Mock GPU does not have free"); !errors.Is(err, errOutOfMemory) {
		t.Errorf("got %v, expected errOutOfMemory", err)
	}
}
