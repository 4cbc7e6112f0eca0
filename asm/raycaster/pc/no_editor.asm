; A PC has no editor. This is linked in its place, and the menu then does not offer it.
%include "raycaster/input.inc"

table editor_exists
    db      0
endtable

leaf editor_open
endproc

leaf editor_tick
    mov     eax, EDITOR_QUIT
endproc

leaf editor_draw
endproc
