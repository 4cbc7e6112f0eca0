; The platform's screen: a canvas of pixels, and text over it. Part of platform.inc.
;
; A "cell" is the space of one character. A "look" is how a terminal draws the canvas: with one
; shade block (░▒▓█) for each pixel, or with half blocks (▀▄) that show two pixels in a cell.
%ifndef PLATFORM_PICTURE_INC
%define PLATFORM_PICTURE_INC

; The canvas
;   canvas              words, row-major: palette indices. A game may leave it as it is
;                       from frame to frame.
;   canvas_width, canvas_height     dwords, in pixels
;   canvas_stride       dword: bytes from a row to the next, a multiple of 8. The
;                       padding may be written, with indices like any other.
;   canvas_look         dword: CANVAS_SHADE_BLOCKS or CANVAS_PIXELS
;   canvas_cell_width, canvas_cell_height   dwords: the pixels under one cell of text.
;                       1 by 1 in shade blocks, 1 by 2 in a terminal's pixels, 6 by 8 on a PC,
;                       where the canvas has two columns of pixels more than its cells cover.
;   colour_depth        dword: COLOURS_*
;   palette_set         edi = index, esi = 0xRRGGBB. For shade blocks also edx = code
;                       point of the glyph that is drawn in that colour, ecx = 0xRRGGBB
;                       behind it. Set an entry after platform_start and before its first
;                       use. It lasts through a resize, but not a change of look. A VGA
;                       shows the 256 colours that best stand for all those set, and
;                       choosing them is slow: do not change the palette during play.
public canvas, canvas_width, canvas_height, canvas_stride
public canvas_look, canvas_cell_width, canvas_cell_height, colour_depth, palette_set

CANVAS_SHADE_BLOCKS equ 0           ; a pixel is a character, twice as tall as wide
CANVAS_PIXELS       equ 1           ; a pixel is a square of one colour

; For platform_start: the looks that a game can draw. A PC always has CANVAS_PIXELS.
LOOKS_PIXELS_ONLY   equ 0
LOOKS_PIXELS_FIRST  equ 1           ; pixels, or shade blocks if the player asks

COLOURS_TRUE        equ 0
COLOURS_256         equ 1
COLOURS_16          equ 2
COLOURS_NONE        equ 3

PALETTE_ENTRIES     equ 8192

; Text lies over the canvas, and stays until removed or cleared. It is clipped to the screen,
; and control characters are not sent.
;   text_columns, text_rows         dwords, in cells; 53 by 25 on a PC
;   text_glyph          edi = column, esi = row, edx = code point (0 removes), ecx = STYLE
;   text_put            edi = column, esi = row, rdx = string, ecx = STYLE.
;                       out: eax = the column after it
;   text_clear          Remove all text.
;   centre_column       edi = a width. out: eax = the column at which it is centred
;   glyph_width         edx = code point. out: eax = the cells that it takes, 0 to 2
public text_columns, text_rows, text_glyph, text_put, text_clear, centre_column, glyph_width

; Text is coloured by two palette indices: the ink is its foreground, and the paper its background.
%define STYLE(ink, paper) ((ink) | (paper) << 16)

; A code point for text_glyph: the second cell of a wide character.
GLYPH_RIGHT_HALF    equ 1

; Frames
;   platform_resize     Apply any pending change of size or look. out: eax = 1 if the
;                       variables above changed: text is cleared and all must be redrawn.
;   platform_switch_look    Ask for the other look, at the next platform_resize.
;   platform_cramped    dword: set while the screen is under MIN_COLUMNS by MIN_ROWS.
;                       A notice is shown, frames are dropped, and the rules should wait.
;   platform_ready      out: eax = 1 if the screen can take a frame now, 0 to drop it
;   platform_present    Show the canvas and the text.
public platform_resize, platform_switch_look, platform_cramped, platform_ready, platform_present

MIN_COLUMNS         equ 20
MIN_ROWS            equ 8
MAX_COLUMNS         equ 1024        ; a larger terminal gets a centred view
MAX_ROWS            equ 320

%endif
