; The renderer's entry points, which call its parts in order.
%include "voxel/render/render.inc"

; Work out the textures, the backdrop and the colours.
proc render_init
    call    textures_init
    call    backdrop_init
    call    palette_choose
endproc

; Set the palette, and fit the view to the canvas. Call it before the first frame and after a
; resize.
proc render_resize
    call    palette_install
    call    view_resize
endproc

; Draw the canvas and the text.
proc render_frame
    call    boxes_refresh
    call    surfaces_refresh
    xor     edi, edi
    cmp     byte [game + Game.mode], MODE_PLAY
    sete    dil
    call    outline_choose
    call    view_draw
    cmp     byte [game + Game.mode], MODE_PLAY
    jne     .words
    call    outline_draw
    call    reticle_draw
    call    hotbar_draw
.words:
    call    panels_draw
endproc
