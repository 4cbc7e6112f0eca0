%include "macros.inc"
leaf render_init
endproc
leaf render_frame
endproc
leaf render_start_screen
endproc
