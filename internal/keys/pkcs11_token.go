//go:build pkcs11 && cgo

package keys

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/miekg/pkcs11"
)

// maxSessions bounds one key's concurrent signatures, and with them the threads
// that a hung module can hold.
const maxSessions = 16

// modules are never unloaded or finalised: their state belongs to the whole
// process, and during a rotation two keys share it.
var modules = struct {
	sync.Mutex
	loaded map[string]*pkcs11.Ctx
}{loaded: map[string]*pkcs11.Ctx{}}

// A token is a pool of logged-in sessions that reach one key.
type token struct {
	module *pkcs11.Ctx
	at     location
	names  map[string]string // the attributes in the URI's path
	busy   chan struct{}
	idle   chan *session

	mu     sync.Mutex // held while a session is opened
	badPIN string
}

type session struct {
	handle pkcs11.SessionHandle
	key    pkcs11.ObjectHandle
}

func newToken(l location) (*token, error) {
	names, err := attributes(l.path, ";", "token", "serial", "manufacturer", "model", "slot-id", "object", "id", "type")
	if err != nil {
		return nil, err
	}
	path := l.options["module-path"]
	if path == "" || names["object"]+names["id"] == "" || (l.options["pin-source"] == "") == (l.options["pin-value"] == "") {
		return nil, errors.New("name the key, the module and one PIN: pkcs11:token=T;object=KEY?module-path=/path/to/module.so&pin-source=FILE")
	}
	path = resolve(path, l.dir)
	modules.Lock()
	defer modules.Unlock()
	if modules.loaded[path] == nil {
		if modules.loaded[path] = pkcs11.New(path); modules.loaded[path] == nil {
			return nil, fmt.Errorf("cannot load %s as a PKCS#11 module", path)
		}
	}
	return &token{
		module: modules.loaded[path], at: l, names: names,
		busy: make(chan struct{}, maxSessions), idle: make(chan *session, maxSessions),
	}, nil
}

// use lends f a session. Modules report a lost session under many codes, so
// after any of their errors the next attempt starts afresh.
func (t *token) use(ctx context.Context, f func(*session) error) (err error) {
	select {
	case t.busy <- struct{}{}:
		defer func() { <-t.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var s *session
	select {
	case s = <-t.idle:
	default:
		s, err = t.open()
	}
	if err == nil {
		err = f(s)
		t.idle <- s
	}
	if _, fromModule := errors.AsType[pkcs11.Error](err); fromModule {
		t.close()
		return transient{err}
	}
	return err
}

// close ends the idle sessions.
func (t *token) close() {
	for {
		select {
		case s := <-t.idle:
			_ = t.module.CloseSession(s.handle) // it may be lost already
		default:
			return
		}
	}
}

func (t *token) open() (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	modules.Lock()
	err := t.module.Initialize()
	modules.Unlock()
	if err != nil && !errors.Is(err, pkcs11.Error(pkcs11.CKR_CRYPTOKI_ALREADY_INITIALIZED)) {
		return nil, err
	}
	slot, err := t.slot()
	if err != nil {
		return nil, err
	}
	s := new(session)
	if s.handle, err = t.module.OpenSession(slot, pkcs11.CKF_SERIAL_SESSION); err != nil {
		return nil, err
	}
	if err = t.login(s.handle); err == nil {
		s.key, err = t.find(s.handle, pkcs11.CKO_PRIVATE_KEY, "private")
	}
	if err != nil {
		_ = t.module.CloseSession(s.handle) // err is the one to report
		return nil, err
	}
	return s, nil
}

// slot is looked up for each new session: a token that returns may have moved.
func (t *token) slot() (uint, error) {
	slots, err := t.module.GetSlotList(true)
	if err != nil {
		return 0, err
	}
	var found []uint
	for _, slot := range slots {
		info, err := t.module.GetTokenInfo(slot)
		match := err == nil && info.Flags&pkcs11.CKF_TOKEN_INITIALIZED != 0
		for name, value := range map[string]string{
			"token": info.Label, "serial": info.SerialNumber, "manufacturer": info.ManufacturerID,
			"model": info.Model, "slot-id": strconv.FormatUint(uint64(slot), 10),
		} {
			match = match && (t.names[name] == "" || t.names[name] == value)
		}
		if match {
			found = append(found, slot)
		}
	}
	if len(found) != 1 {
		return 0, fmt.Errorf("%d tokens match the URI: token= or serial= must name exactly one", len(found))
	}
	return found[0], nil
}

// login never offers a refused PIN again, since a few refusals lock a token.
func (t *token) login(handle pkcs11.SessionHandle) (err error) {
	pin := t.at.options["pin-value"]
	if source := t.at.options["pin-source"]; source != "" {
		if pin, err = t.at.secretFile(strings.TrimPrefix(source, "file:")); err != nil {
			return err
		}
	}
	if pin != t.badPIN {
		switch err := t.module.Login(handle, pkcs11.CKU_USER, pin); {
		case errors.Is(err, pkcs11.Error(pkcs11.CKR_USER_ALREADY_LOGGED_IN)):
			return nil
		case !errors.Is(err, pkcs11.Error(pkcs11.CKR_PIN_INCORRECT)):
			return err
		}
	}
	t.badPIN = pin
	return errors.New("the token refused the PIN")
}
