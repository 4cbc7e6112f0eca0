; What a game sees of its platform. platform/linux and platform/pc both provide
; all of it, and the link line picks one.
;
; The game provides
;   game_main           rdi = count, rsi = array of the arguments that the platform
;                       did not take for itself (none on a PC). Never returns.
;   game_name           string, for --version and for messages
;   game_usage          string, for --help
;
; Life
;   platform_start      edi = LOOKS_*. Take over the screen and size the canvas.
;   platform_exit       edi = status. Give the screen back and end.
;   platform_fail       rdi = string, esi = status. The same, with a message. It may
;                       come before platform_start.
;
; Time
;   platform_now        out: rax = nanoseconds on a monotonic clock
;   platform_sleep      Wait for the next tick. out: eax = ticks now due, 1..MAX_TICKS_DUE.
;                       A game runs its rules that many times, then draws once.
;   platform_fps        dword: frames a second, over the last 60 frames
;
; Keys
;   platform_read_keys  Once a tick: fill key_events and key_event_count (dword).
;   key_is_held         edi = key. out: eax = 1 if it is down in this tick, else 0.
;                       A press shorter than a tick still counts for one. Where the
;                       terminal reports no releases, this is inferred from repeats.
;   key_down_ticks      edi = key. out: eax = ticks since it went down, if it is known
;                       to be down still, else 0. Never inferred.
;   key_streak          edi = key. out: eax = how many presses have followed one another
;                       at the pace of auto-repeat, 0 for a tap.
;   key_carry           edi = key. Another key has ended this one's auto-repeat, if it
;                       was repeating: take it as held a while longer.
;   key_let_go          edi = key. Stop inferring that it is held.
;   keys_release_all    Take every key as up.
;
; Picture
;   canvas              words, row-major: palette indices. A game may leave it as it is
;                       from frame to frame.
;   canvas_width, canvas_height     dwords, in pixels
;   canvas_stride       dword: bytes from a row to the next, a multiple of 8. The
;                       padding may be written, with indices like any other.
;   canvas_cell_height  dword: pixels in a text cell's height. 1 in shade blocks (a
;                       pixel is twice as tall as wide), 2 in half blocks (square).
;   text_columns, text_rows         dwords, in cells
;   platform_resize     Take up a pending change of size or look. out: eax = 1 if the
;                       figures above changed: text is cleared and all must be redrawn.
;   palette_set         edi = index, esi = 0xRRGGBB. For shade blocks also edx = code
;                       point of the glyph that is drawn in that colour, ecx = 0xRRGGBB
;                       behind it. Set an entry after platform_start and before its first
;                       use. It lasts through a resize, but not a change of look.
;   text_glyph          edi = column, esi = row, edx = code point (0 removes), ecx = STYLE
;   text_put            edi = column, esi = row, rdx = string, ecx = STYLE.
;                       out: eax = the column after it
;   centre_column       edi = a width. out: eax = the column at which it is centred
;   glyph_width         edx = code point. out: eax = the cells that it takes, 0 to 2
;   text_clear          Text lies over the canvas, and stays until removed or cleared.
;                       It is clipped to the screen, and control characters are not sent.
;   platform_ready      out: eax = 1 if the screen can take a frame now, 0 to drop it
;   platform_present    Show the canvas and the text.
;
; Only in a terminal
;   platform_usage      Print game_usage on stderr, and exit with status 2.
;   platform_rescue     quadword: a routine to call if the game is ended against its will,
;                       or 0. It returns a string to print, or 0.
;   platform_keep_interrupt     dword: if set, Ctrl-C is a key like any other
;   platform_cramped    dword: set while the terminal is under MIN_COLUMNS by MIN_ROWS.
;                       It shows a notice, frames are dropped, and the rules should wait.
;   platform_switch_look        Ask for the other look, at the next platform_resize.
;   colour_depth        dword: COLOURS_*
%ifndef PLATFORM_INC
%define PLATFORM_INC

TICKS_PER_SECOND    equ 60
FRAME_NS            equ 16_666_666
MAX_TICKS_DUE       equ 30

GOLDEN_RATIO        equ 0x9E3779B1  ; Q32: a product's top bits make a good hash

LOOKS_EITHER        equ 0           ; shade blocks, or half blocks if the player asks
LOOKS_PIXELS_ONLY   equ 1

COLOURS_TRUE        equ 0
COLOURS_256         equ 1
COLOURS_16          equ 2
COLOURS_NONE        equ 3

MIN_COLUMNS         equ 20
MIN_ROWS            equ 8
MAX_COLUMNS         equ 1024        ; a larger terminal gets a centred view
MAX_ROWS            equ 320
PALETTE_ENTRIES     equ 8192        ; a VGA screen has the first 256

ASCII_DELETE        equ 0x7F        ; from this to LAST_CONTROL are control characters too
LAST_CONTROL        equ 0x9F
GLYPH_RIGHT_HALF    equ 1           ; to text_glyph: the cell after a wide character

; Text is coloured by two palette indices.
%define STYLE(ink, paper) ((ink) | (paper) << 16)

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

%endif
