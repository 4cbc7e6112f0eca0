; What the files of the Linux platform offer to one another. Each of them includes this.
%ifndef PARTS_INC
%define PARTS_INC
%include "linux.inc"
%include "platform/shared.inc"

; Starting and ending: entry.asm, options.asm, signals.asm, terminal.asm
public _start, abandon, print, print_line, colon
public parse_options, look_chosen, terminal_is_dumb
public install_signals, attend_signals, resize_flag, ending_flag, suspend_job_flag
public check_terminal, init_terminal, restore_terminal, stop_reports, get_terminal_size

; Time: clock.asm
public tick_time, restart_clock, poll_one, wait_for

; Input: reader.asm, keyboard.asm, mouse.asm
public reset_keyboard, read_terminal
public take_character, take_sequence, pasting, releases_reported, interrupt_flag
public take_mouse_report, look_from_margins, lose_focus, mouse_resume, mouse_suspend
public mouse_refused, ticks_at_rest

; What to show: screen.asm, text.asm, palette.asm, colours.asm, tones.asm
public view_corner, cell_pitch, pixel_look_wanted, screen_is_stale
public text_cells, text_rows_changed, spell_glyph, text_mark_changed
public palette_colours, palette_brushes, palette_changed, init_palette
public colours, init_colours, find_colour
public nearest_basic_colour, tone_brush

; Sending it: changes.asm, encoder.asm, moves.asm, output.asm, link.asm
public forget_screen, find_changes
public runs, reset_pen, add_run, encode_runs
public move_texts, move_lengths, plan_moves
public output_buffer, output_length, output_string, output_discard, output_flush, output_drain
public link_answers, link_reset, link_ask, link_backlog, link_answered, link_ready

; Files: files.asm, disk_image.asm
public use_as_disk, file_read_waiting, file_peek, file_store, file_store_beside, file_name_beside
public file_remove, file_contents, file_length, file_sibling

%endif
