; What the editor's files share.
%ifndef EDITOR_INC
%define EDITOR_INC
%include "platform.inc"
%include "raycaster/levels/level.inc"

; What keys do at the moment. In the first three they move the cursor.
MODE_PLAIN          equ 0
MODE_PEN            equ 1                   ; the cursor leaves a trail
MODE_ROOM           equ 2                   ; the cursor drags a rectangle's corner
MODE_TITLE          equ 3
MODE_ASK_QUIT       equ 4
MODE_ASK_RESTORE    equ 5
MODE_COUNT          equ 6

; In a string that the editor shows, these bytes choose the colours of what follows.
; Users' text never holds them.
AS_TEXT             equ 1
AS_KEY              equ 2
AS_DIM              equ 3
AS_BAR              equ 4
AS_BAR_BOLD         equ 5
AS_GOOD             equ 6
AS_WARNING          equ 7
AS_BAD              equ 8
AS_CURSOR           equ 9
AS_TILE             equ 10                  ; plus a tile
STYLE_COUNT         equ AS_TILE + TILE_COUNT

; A key and what it does, in such a string.
%define KEY(key, meaning) AS_KEY, key, AS_TEXT, " ", meaning

FOOTER_ROWS         equ 3

; Which part of the map shows, along one axis.
struc Axis
    .first:         resd 1                  ; cell
    .count:         resd 1                  ; cells
    .origin:        resd 1                  ; on the screen
endstruc

; Pictures besides the tiles', for a screen with no colour.
PICTURE_CURSOR      equ TILE_COUNT
PICTURE_FAULT       equ TILE_COUNT + 1
PICTURE_COUNT       equ TILE_COUNT + 2

; As signed numbers, only the bytes of a character after its first are less than this.
UTF8_LEAD           equ 0xC0 - 256

%endif
