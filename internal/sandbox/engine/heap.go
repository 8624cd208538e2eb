package engine

import (
	"bytes"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/libquickjs"
)

// A heap is all the memory of one engine. Owning the allocator gives two
// things that QuickJS does not: running out ends the script, where it would be
// an exception to catch, and an engine is destroyed by freeing its blocks,
// whatever state it was stopped in.
type heap struct {
	blocks      map[uintptr]int // address to size
	used, limit int
	// image, if there is one, holds a copy of each block as it was before any
	// script ran. Those blocks are never given back, so that it can be restored.
	image map[uintptr][]byte
}

// allocator is the table that QuickJS calls. It gets its memory from QuickJS
// in arenas of a few KiB, so these are called seldom.
var allocator = lib.TJSMallocFunctions{
	Fjs_malloc: callback(func(_ *libc.TLS, state uintptr, size lib.Tsize_t) uintptr {
		return active.heap.resize(state, 0, size)
	}),
	Fjs_realloc: callback(func(_ *libc.TLS, state, block uintptr, size lib.Tsize_t) uintptr {
		return active.heap.resize(state, block, size)
	}),
	Fjs_free: callback(func(_ *libc.TLS, state, block uintptr) {
		active.heap.resize(state, block, 0)
	}),
	Fjs_malloc_usable_size: callback(func(_ *libc.TLS, block uintptr) lib.Tsize_t {
		return lib.Tsize_t(active.heap.blocks[block])
	}),
}

// resize is realloc(3): block 0 allocates, and size 0 frees.
func (h *heap) resize(state, block uintptr, size lib.Tsize_t) uintptr {
	others := h.used - h.blocks[block]
	if size > lib.Tsize_t(max(h.limit-others, 0)) {
		Halt(ErrMemory)
	}
	var moved uintptr
	switch _, kept := h.image[block]; {
	case size == 0 && !kept:
		libc.Xfree(thread, block)
	case size > 0 && !kept:
		moved = mustAllocate(libc.Xrealloc(thread, block, size))
	case size > 0:
		moved = mustAllocate(libc.Xmalloc(thread, size))
		copy(view(moved, int(size)), view(block, h.blocks[block]))
	}
	delete(h.blocks, block)
	if moved != 0 {
		h.blocks[moved] = int(size)
	}
	h.used = others + int(size)
	at[lib.TJSMallocState](state).Fmalloc_size = lib.Tsize_t(h.used) // paces the cycle collector
	return moved
}

func mustAllocate(block uintptr) uintptr {
	if block == 0 {
		Halt(ErrMemory)
	}
	return block
}

func (h *heap) takeImage() {
	h.image = make(map[uintptr][]byte, len(h.blocks))
	for block, size := range h.blocks {
		h.image[block] = bytes.Clone(view(block, size))
	}
}

// reset puts every byte back as the image has it, and frees all else. With no
// image, that is everything.
func (h *heap) reset() {
	grown := len(h.blocks) > 4*len(h.image)
	for block := range h.blocks {
		if _, kept := h.image[block]; !kept {
			libc.Xfree(thread, block)
			delete(h.blocks, block)
		}
	}
	if h.used = 0; grown { // a map never shrinks
		h.blocks = map[uintptr]int{}
	}
	for block, content := range h.image {
		h.blocks[block] = copy(view(block, len(content)), content)
		h.used += len(content)
	}
}

func view(block uintptr, size int) []byte { return unsafe.Slice(at[byte](block), size) }

// at views memory that Go does not manage.
func at[T any](address uintptr) *T { return (*T)(unsafe.Add(nil, address)) }

// callback gives a function that captures nothing the form in which the
// translated C takes a function pointer: the address of its Go func value.
func callback[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }
