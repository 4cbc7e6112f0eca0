; The platform's keyboard and mouse. Part of platform.inc.
%ifndef PLATFORM_INPUT_INC
%define PLATFORM_INPUT_INC

; Keys
;   platform_read_keys  Once a tick: fill key_events and key_event_count (dword).
;   key_is_held         edi = key. out: eax = 1 if it is down in this tick, else 0.
;                       A press shorter than a tick still counts for one. Where the
;                       terminal reports no releases, this is inferred from repeats.
;   key_down_ticks      edi = key. out: eax = ticks since it went down, if it is known
;                       to be down still, else 0. Never inferred.
;   key_streak          edi = key. out: eax = how many auto-repeats have followed its
;                       first press, or 0 for a single tap.
;   key_carry           edi = key. Call it when another key is pressed, which ends this
;                       one's auto-repeat. If it was repeating, it stays held a while longer.
;   key_let_go          edi = key. Stop inferring that it is held.
;   key_release         edi = key. Treat it as released, even if it is known to be down.
;   keys_release_all    Treat every key as released.
;   platform_keep_interrupt     dword: if set, Ctrl-C is a key like any other
public platform_read_keys, key_events, key_event_count, key_is_held, key_down_ticks
public key_streak, key_carry, key_let_go, key_release, keys_release_all, platform_keep_interrupt

struc KeyEvent
    .key:       resb 1              ; the physical key: lower-case ASCII, or KEY_*
    .action:    resb 1              ; KEY_PRESSED, KEY_REPEATED or KEY_RELEASED
    .modifiers: resb 1              ; MOD_*
    .character: resb 1              ; the ASCII that it types, or 0
endstruc

MAX_KEY_EVENTS      equ 256         ; in one tick

; A terminal that reports no releases sends every key, repeats too, as KEY_PRESSED.
KEY_PRESSED         equ 1
KEY_REPEATED        equ 2
KEY_RELEASED        equ 3

MOD_SHIFT           equ 1
MOD_CTRL            equ 4

KEY_TAB             equ 9
KEY_ENTER           equ 13
KEY_ESCAPE          equ 27
KEY_SPACE           equ 32
KEY_BACKSPACE       equ 127
KEY_UP              equ 128
KEY_DOWN            equ 129
KEY_RIGHT           equ 130
KEY_LEFT            equ 131

; The mouse. Its buttons and its wheel are keys, which come among the others in key_events.
; A button's release is always reported. A notch of the wheel is a press with no release.
;   pointer_set_mode    edi = POINTER_*, after platform_start. With --no-mouse it stays off.
;   pointer_places      a Place for each of key_events: where the pointer was at that event
;   pointer_turn_right, pointer_turn_up     signed dwords, in POINTER_LOOK: how far the mouse
;                       asks the view to turn in this tick, in 256ths of a degree. In a
;                       terminal the turn goes on while the pointer rests near an edge.
public pointer_set_mode, pointer_places, pointer_turn_right, pointer_turn_up

POINTER_OFF         equ 0           ; as at the start
POINTER_CURSOR      equ 1           ; the mouse points at cells; reaching another is an event
POINTER_LOOK        equ 2           ; the mouse turns the view

POINTER_DEGREE      equ 256         ; the units of pointer_turn_right and _up in one degree

; Where the pointer is.
struc Place
    .column:    resw 1              ; a cell of text, always on the screen
    .row:       resw 1
endstruc

KEY_MOUSE_LEFT      equ 132
KEY_MOUSE_MIDDLE    equ 133
KEY_MOUSE_RIGHT     equ 134
KEY_POINTER         equ 135         ; the pointer moved; its action is KEY_MOVED
KEY_WHEEL_UP        equ 136
KEY_WHEEL_DOWN      equ 137

KEY_MOVED           equ 4

%endif
