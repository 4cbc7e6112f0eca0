; A PC has no editor. These stubs are linked in its place, and since editor_exists is 0, the menu
; never leads to them.
%include "raycaster/input.inc"

table editor_exists
    db      0
endtable

; Do nothing.
leaf editor_open
endproc

; Ask to quit.
; out:  eax = EDITOR_QUIT
leaf editor_tick
    mov     eax, EDITOR_QUIT
endproc

; Do nothing.
leaf editor_draw
endproc
