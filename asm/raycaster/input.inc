; What the player asks for in this tick, and what the main loop shares with the rest.
%ifndef INPUT_INC
%define INPUT_INC
%include "raycaster/world.inc"

; process_input sets these quadwords. All but turn_degrees are 0 or 1.
public process_input, turn_degrees, key_up, key_down, key_strafe_left, key_strafe_right
public key_shoot, key_use, key_swap, key_pistol, key_shotgun
public key_pause, key_minimap, key_look, key_retry, key_continue, key_escape, any_key, quit_flag

; Quadwords of main.asm, each 0 or 1
public paused_flag, minimap_hidden, editing_flag

; The start screen's menu
;   menu_tick       Act on this tick's keys. out: eax = MENU_*
public menu_tick

MENU_IDLE           equ 0
MENU_CHANGED        equ 1
MENU_START          equ 2
MENU_EDIT           equ 3

; The editor. A PC has none, and links pc/no_editor.asm in its place.
;   editor_exists   byte: 1, or 0 on a PC
;   editor_open     Begin on the file that level_path names, or if that is 0, on a copy
;                   of `level`.
;   editor_tick     Act on this tick's key_events. out: eax = EDITOR_*
;   editor_draw     edi = 1 if the screen was showing something else or has changed size
public editor_exists, editor_open, editor_tick, editor_draw

EDITOR_STAY         equ 0
EDITOR_PLAY         equ 1
EDITOR_QUIT         equ 2

%endif
