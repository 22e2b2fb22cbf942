package cuda

import (
	"errors"
	"sync"
)

// errOutOfMemory means that an allocation fails although no other learner holds memory.
var errOutOfMemory = errors.New("out of GPU memory")

// footprint is the memory that a learner takes on the GPU, and that its job takes on the host.
type footprint struct{ deviceBytes, hostBytes int64 }

// memoryPool admits as many learners as fit. The others wait, so a lack of memory changes no result.
type memoryPool struct {
	capacity footprint

	// queueMutex is held by the learner whose turn it is, so that small ones cannot starve a large one.
	queueMutex sync.Mutex
	mutex      sync.Mutex
	used       footprint
	released   chan struct{} // closed at the next release
}

// reserve waits until needed fits and allocate succeeds. Another process may hold memory that the
// pool counts on, so it also waits if allocate returns errOutOfMemory while there is any to release.
func (p *memoryPool) reserve(needed footprint, allocate func() error) error {
	if needed.deviceBytes > p.capacity.deviceBytes {
		return errOutOfMemory
	}
	p.queueMutex.Lock()
	defer p.queueMutex.Unlock()
	for {
		released := make(chan struct{})
		p.mutex.Lock()
		used := p.used
		p.released = released
		p.mutex.Unlock()

		isAlone := used == footprint{}
		if isAlone || used.deviceBytes+needed.deviceBytes <= p.capacity.deviceBytes && used.hostBytes+needed.hostBytes <= p.capacity.hostBytes {
			err := allocate()
			if err == nil {
				p.add(needed)
			}
			if isAlone || !errors.Is(err, errOutOfMemory) {
				return err
			}
		}
		<-released
	}
}

func (p *memoryPool) release(held footprint) { p.add(footprint{-held.deviceBytes, -held.hostBytes}) }

func (p *memoryPool) add(change footprint) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.used = footprint{p.used.deviceBytes + change.deviceBytes, p.used.hostBytes + change.hostBytes}
	if p.released != nil {
		close(p.released)
		p.released = nil
	}
}
