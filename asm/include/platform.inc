; The interface between a game and the machine that it runs on. platform/linux and platform/pc both
; provide all of it, and the link line picks one. Routines follow the System V calling convention,
; unless their definition promises to keep more registers.
%ifndef PLATFORM_INC
%define PLATFORM_INC
%include "lib.inc"
%include "platform_input.inc"
%include "platform_picture.inc"
%include "platform_storage.inc"

; What the game provides
;   game_main           rdi = count, rsi = array of the arguments that the platform
;                       did not take for itself (none on a PC). Never returns.
;   game_name           string, for --version and for messages
;   game_usage          string, for --help
public game_main, game_name, game_usage

; Starting and ending
;   platform_start      edi = LOOKS_*. Take over the screen and size the canvas.
;   platform_exit       edi = status. Give the screen back and end.
;   platform_fail       rdi = string, esi = status. The same, with a message. It may
;                       be called before platform_start.
;   platform_refuse     rdi = reason, rsi = the argument at fault, or 0. Print
;                       "NAME: REASON: ARGUMENT" and game_usage, and exit with status 2.
public platform_start, platform_exit, platform_fail, platform_refuse

; Time. A tick is one step of a game's rules, and a frame is one picture.
;   platform_now        out: rax = nanoseconds on a monotonic clock
;   platform_sleep      Wait for the next tick. out: eax = ticks now due, 1..MAX_TICKS_DUE.
;                       A game runs its rules that many times, then draws once.
;   platform_fps        dword: frames a second, over the last 60 frames
public platform_now, platform_sleep, platform_fps

TICKS_PER_SECOND    equ 60
FRAME_NS            equ 16_666_666          ; the length of a tick
MAX_TICKS_DUE       equ 30

%endif
