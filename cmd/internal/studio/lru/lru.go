// Package lru has a small least-recently-used cache that is safe for concurrent use.
package lru

import (
	"slices"
	"sync"
)

// Cache holds a bounded number of values. Lookups are linear, so keep the capacity small.
type Cache[T any] struct {
	capacity int
	onEvict  func(T)

	mutex   sync.Mutex
	entries []entry[T] // least recently used first
}

type entry[T any] struct {
	key   string
	value T
}

// New returns a cache that calls onEvict for each value that Put replaces or evicts.
func New[T any](capacity int, onEvict func(T)) *Cache[T] {
	return &Cache[T]{capacity: capacity, onEvict: onEvict}
}

// Put stores value, and evicts the least recently used value if the cache is full.
func (c *Cache[T]) Put(key string, value T) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if previous, ok := c.remove(key); ok {
		c.onEvict(previous)
	}
	if c.entries = append(c.entries, entry[T]{key, value}); len(c.entries) > c.capacity {
		c.onEvict(c.entries[0].value)
		c.entries = slices.Delete(c.entries, 0, 1)
	}
}

// Get returns the value for key, and marks it as recently used.
func (c *Cache[T]) Get(key string) (T, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	value, ok := c.remove(key)
	if ok {
		c.entries = append(c.entries, entry[T]{key, value})
	}
	return value, ok
}

// Pop removes and returns the value for key. The caller then owns it.
func (c *Cache[T]) Pop(key string) (T, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.remove(key)
}

func (c *Cache[T]) remove(key string) (value T, ok bool) {
	index := slices.IndexFunc(c.entries, func(e entry[T]) bool { return e.key == key })
	if index >= 0 {
		value = c.entries[index].value
		c.entries = slices.Delete(c.entries, index, index+1)
	}
	return value, index >= 0
}
