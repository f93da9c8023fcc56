<?xml version="1.0" encoding="UTF-8"?>
<!--
The registers of Rockchip's NPUs: those of the RK3588 here, and the other chips' in the imported files.
docs/schema.md describes the attributes.

Names and bit positions follow Mesa's rocket driver, so that they can be searched for in both. Meanings come from the
RK3588 technical reference manual and from streams of the vendor compiler; those that start with "Guess" are inferred.
rk:reset is the value after a reset, where that is not 0. The manual lists 0 for those registers too, but programs that
never write them pass on a board.
An atom is 16 bytes: the channels of one pixel in one plane.
-->
<database xmlns="http://nouveau.freedesktop.org/" xmlns:rk="urn:rkdiff">

<enum name="chip" brief="What `variants` chooses between. The first is the default.">
  <value name="RK3588"/>
  <value name="RK3562"/>
  <value name="RK3566"/>
  <value name="RK3568"/>
  <value name="RK3576"/>
  <value name="RV1103"/>
  <value name="RV1106"/>
  <value name="RV1103B"/>
  <value name="RV1106B"/>
  <value name="RV1126B"/>
</enum>
<import file="rockchip/closing.xml" variants="RK3562 RK3576 RV1103 RV1106 RV1103B RV1106B RV1126B"/>
<import file="rockchip/rk3562.xml" variants="RK3562"/>
<import file="rockchip/rk3568.xml" variants="RK3566 RK3568"/>
<import file="rockchip/rk3576.xml" variants="RK3576"/>

<enum name="target" brief="Selects the block in the top 16 bits of a command word.">
  <value name="PC" value="0x100"/>
  <value name="CNA" value="0x200"/>
  <value name="CORE" value="0x800"/>
  <value name="DPU" value="0x1000"/>
  <value name="DPU_RDMA" value="0x2000"/>
  <value name="PPU" value="0x4000"/>
  <value name="PPU_RDMA" value="0x8000"/>
</enum>
<enum name="precision">
  <value name="INT8" value="0"/>
  <value name="INT16" value="1"/>
  <value name="FLOAT16" value="2"/>
  <value name="BFLOAT16" value="3"/>
  <value name="INT32" value="4"/>
  <value name="FLOAT32" value="5"/>
  <value name="INT4" value="6"/>
</enum>
<enum name="cna_precision">
  <value name="INT8" value="0"/>
  <value name="INT16" value="1"/>
  <value name="FLOAT16" value="2"/>
  <value name="BFLOAT16" value="3"/>
  <value name="INT4" value="6"/>
  <value name="TF32" value="7"/>
</enum>
<enum name="conv_mode">
  <value name="DIRECT" value="0"/>
  <value name="DEPTHWISE" value="3"/>
</enum>
<enum name="pixel_mode">
  <value name="PLANAR" value="0"/>
  <value name="ONE_CHANNEL" value="8"/>
  <value name="TWO_CHANNELS" value="9"/>
  <value name="THREE_CHANNELS" value="10"/>
  <value name="FOUR_CHANNELS" value="11"/>
</enum>
<enum name="rounding">
  <value name="HALF_TO_EVEN" value="0"/>
  <value name="HALF_UP" value="1"/>
</enum>
<enum name="cvt_order">
  <value name="SCALE_FIRST" value="0"/>
  <value name="OFFSET_FIRST" value="1"/>
</enum>
<enum name="minmax">
  <value name="OFF" value="0"/>
  <value name="LARGEST_VALUE" value="7"/>
</enum>
<enum name="regroup">
  <value name="BITS_128" value="0"/>
  <value name="BITS_4" value="1"/>
  <value name="BITS_8" value="2"/>
  <value name="BITS_16" value="3"/>
  <value name="BITS_32" value="4"/>
  <value name="BITS_64" value="5"/>
</enum>
<enum name="output_mode">
  <value name="NOWHERE" value="0"/>
  <value name="PPU" value="1"/>
  <value name="MEMORY" value="2"/>
  <value name="PPU_AND_MEMORY" value="3"/>
</enum>
<enum name="dpu_source">
  <value name="CORE" value="0"/>
  <value name="MEMORY" value="1"/>
</enum>
<enum name="ppu_source">
  <value name="DPU" value="0"/>
  <value name="MEMORY" value="1"/>
</enum>
<enum name="operand_source">
  <value name="REGISTER" value="0"/>
  <value name="MEMORY" value="1"/>
</enum>
<enum name="operand_mode">
  <value name="PER_CHANNEL" value="0"/>
  <value name="PER_PIXEL" value="1"/>
  <value name="PER_CHANNEL_AND_PIXEL" value="2"/>
</enum>
<enum name="element_size">
  <value name="BITS_4" value="0"/>
  <value name="BITS_8" value="1"/>
  <value name="BITS_16" value="2"/>
  <value name="BITS_32" value="3"/>
</enum>
<enum name="alu">
  <value name="MAX" value="0"/>
  <value name="MIN" value="1"/>
  <value name="ADD" value="2"/>
  <value name="DIVIDE" value="3"/>
  <value name="SUBTRACT" value="4"/>
  <value name="ABS" value="5"/>
  <value name="NEGATE" value="6"/>
  <value name="FLOOR" value="7"/>
  <value name="CEIL" value="8"/>
</enum>
<enum name="ew_operation">
  <value name="ALU" value="0"/>
  <value name="MULTIPLY" value="1"/>
</enum>
<enum name="table">
  <value name="LE" value="0"/>
  <value name="LO" value="1"/>
</enum>
<enum name="pooling">
  <value name="AVERAGE" value="0"/>
  <value name="MAX" value="1"/>
  <value name="MIN" value="2"/>
</enum>

<domain name="PC" width="32" variants="RK3588 RK3566 RK3568 RK3576"
    brief="Fetches command words from memory and hands them to the other blocks.">
  <reg32 offset="0x0000" name="VERSION" brief="Identifies the hardware; read only.">
    <bitfield name="VERSION" low="0" high="31" brief="The NPU's version code."/>
  </reg32>
  <reg32 offset="0x0004" name="VERSION_NUM" brief="Identifies the hardware; read only.">
    <bitfield name="VERSION_NUM" low="0" high="31" brief="The NPU's revision number."/>
  </reg32>
  <reg32 offset="0x0008" name="OPERATION_ENABLE" variants="RK3588"
      brief="Starts the fetch. In a stream, the word with target 0x0081 and this offset starts the task.">
    <bitfield name="OP_EN" pos="0" brief="Set in every start word of a convolution."/>
    <bitfield name="RESERVED_0" low="1" high="31"
        brief="In a start word, bits 2 to 6 choose the blocks to run, as in GLOBAL_OPERATION_ENABLE."/>
  </reg32>
  <reg32 offset="0x0010" name="BASE_ADDRESS" variants="RK3588" brief="The chain link: where the next task's words lie.">
    <bitfield name="PC_SEL" pos="0" brief="1 leaves register writes to the CPU instead of fetching them."/>
    <bitfield name="RESERVED_0" low="1" high="3"/>
    <bitfield name="PC_SOURCE_ADDR" low="4" high="31" type="address" shr="4"
        brief="Address of the next task. Zero ends a chain."/>
  </reg32>
  <reg32 offset="0x0014" name="REGISTER_AMOUNTS" variants="RK3588" brief="The length of the next task.">
    <bitfield name="PC_DATA_AMOUNT" low="0" high="15"
        brief="Pairs of words in the next task, closing words included, less one. Zero at the end of a chain."/>
    <bitfield name="RESERVED_0" low="16" high="31"
        brief="In the vendor's multi-core convolutions, the number of cores less one. Its effect is not known."/>
  </reg32>
  <reg32 offset="0x0020" name="INTERRUPT_MASK"
      brief="The events that raise an interrupt; the driver copies a task's int_mask here.">
    <bitfield name="CNA_FEATURE_0" pos="0" brief="Interrupt when the features were read in group 0."/>
    <bitfield name="CNA_FEATURE_1" pos="1" brief="Interrupt when the features were read in group 1."/>
    <bitfield name="CNA_WEIGHT_0" pos="2" brief="Interrupt when the weights were read in group 0."/>
    <bitfield name="CNA_WEIGHT_1" pos="3" brief="Interrupt when the weights were read in group 1."/>
    <bitfield name="CNA_CSC_0" pos="4" brief="Interrupt when the sequencer finished in group 0."/>
    <bitfield name="CNA_CSC_1" pos="5" brief="Interrupt when the sequencer finished in group 1."/>
    <bitfield name="CORE_0" pos="6" brief="Interrupt when CORE finished in group 0."/>
    <bitfield name="CORE_1" pos="7" brief="Interrupt when CORE finished in group 1."/>
    <bitfield name="DPU_0" pos="8" brief="Interrupt when DPU finished in group 0."/>
    <bitfield name="DPU_1" pos="9" brief="Interrupt when DPU finished in group 1."/>
    <bitfield name="PPU_0" pos="10" brief="Interrupt when PPU finished in group 0."/>
    <bitfield name="PPU_1" pos="11" brief="Interrupt when PPU finished in group 1."/>
    <bitfield name="DMA_READ_ERROR" pos="12" brief="Interrupt when a read from memory failed."/>
    <bitfield name="DMA_WRITE_ERROR" pos="13" brief="Interrupt when a write to memory failed."/>
    <bitfield name="RESERVED_0" low="14" high="31"/>
  </reg32>
  <reg32 offset="0x0024" name="INTERRUPT_CLEAR" brief="Acknowledges events; the driver copies a task's int_clear here.">
    <bitfield name="CNA_FEATURE_0" pos="0" brief="Forget that the features were read in group 0."/>
    <bitfield name="CNA_FEATURE_1" pos="1" brief="Forget that the features were read in group 1."/>
    <bitfield name="CNA_WEIGHT_0" pos="2" brief="Forget that the weights were read in group 0."/>
    <bitfield name="CNA_WEIGHT_1" pos="3" brief="Forget that the weights were read in group 1."/>
    <bitfield name="CNA_CSC_0" pos="4" brief="Forget that the sequencer finished in group 0."/>
    <bitfield name="CNA_CSC_1" pos="5" brief="Forget that the sequencer finished in group 1."/>
    <bitfield name="CORE_0" pos="6" brief="Forget that CORE finished in group 0."/>
    <bitfield name="CORE_1" pos="7" brief="Forget that CORE finished in group 1."/>
    <bitfield name="DPU_0" pos="8" brief="Forget that DPU finished in group 0."/>
    <bitfield name="DPU_1" pos="9" brief="Forget that DPU finished in group 1."/>
    <bitfield name="PPU_0" pos="10" brief="Forget that PPU finished in group 0."/>
    <bitfield name="PPU_1" pos="11" brief="Forget that PPU finished in group 1."/>
    <bitfield name="DMA_READ_ERROR" pos="12" brief="Forget that a read from memory failed."/>
    <bitfield name="DMA_WRITE_ERROR" pos="13" brief="Forget that a write to memory failed."/>
    <bitfield name="RESERVED_0" low="14" high="31"/>
  </reg32>
  <reg32 offset="0x0028" name="INTERRUPT_STATUS" brief="Events that happened and are not masked.">
    <bitfield name="CNA_FEATURE_0" pos="0" brief="Set once the features were read in group 0."/>
    <bitfield name="CNA_FEATURE_1" pos="1" brief="Set once the features were read in group 1."/>
    <bitfield name="CNA_WEIGHT_0" pos="2" brief="Set once the weights were read in group 0."/>
    <bitfield name="CNA_WEIGHT_1" pos="3" brief="Set once the weights were read in group 1."/>
    <bitfield name="CNA_CSC_0" pos="4" brief="Set once the sequencer finished in group 0."/>
    <bitfield name="CNA_CSC_1" pos="5" brief="Set once the sequencer finished in group 1."/>
    <bitfield name="CORE_0" pos="6" brief="Set once CORE finished in group 0."/>
    <bitfield name="CORE_1" pos="7" brief="Set once CORE finished in group 1."/>
    <bitfield name="DPU_0" pos="8" brief="Set once DPU finished in group 0."/>
    <bitfield name="DPU_1" pos="9" brief="Set once DPU finished in group 1."/>
    <bitfield name="PPU_0" pos="10" brief="Set once PPU finished in group 0."/>
    <bitfield name="PPU_1" pos="11" brief="Set once PPU finished in group 1."/>
    <bitfield name="DMA_READ_ERROR" pos="12" brief="Set once a read from memory failed."/>
    <bitfield name="DMA_WRITE_ERROR" pos="13" brief="Set once a write to memory failed."/>
    <bitfield name="RESERVED_0" low="14" high="31"/>
  </reg32>
  <reg32 offset="0x002c" name="INTERRUPT_RAW_STATUS" brief="Events that happened, masked or not.">
    <bitfield name="CNA_FEATURE_0" pos="0" brief="Set once the features were read in group 0."/>
    <bitfield name="CNA_FEATURE_1" pos="1" brief="Set once the features were read in group 1."/>
    <bitfield name="CNA_WEIGHT_0" pos="2" brief="Set once the weights were read in group 0."/>
    <bitfield name="CNA_WEIGHT_1" pos="3" brief="Set once the weights were read in group 1."/>
    <bitfield name="CNA_CSC_0" pos="4" brief="Set once the sequencer finished in group 0."/>
    <bitfield name="CNA_CSC_1" pos="5" brief="Set once the sequencer finished in group 1."/>
    <bitfield name="CORE_0" pos="6" brief="Set once CORE finished in group 0."/>
    <bitfield name="CORE_1" pos="7" brief="Set once CORE finished in group 1."/>
    <bitfield name="DPU_0" pos="8" brief="Set once DPU finished in group 0."/>
    <bitfield name="DPU_1" pos="9" brief="Set once DPU finished in group 1."/>
    <bitfield name="PPU_0" pos="10" brief="Set once PPU finished in group 0."/>
    <bitfield name="PPU_1" pos="11" brief="Set once PPU finished in group 1."/>
    <bitfield name="DMA_READ_ERROR" pos="12" brief="Set once a read from memory failed."/>
    <bitfield name="DMA_WRITE_ERROR" pos="13" brief="Set once a write to memory failed."/>
    <bitfield name="RESERVED_0" low="14" high="31"/>
  </reg32>
  <reg32 offset="0x0030" name="TASK_CON" variants="RK3588 RK3566 RK3568"
      brief="How many tasks one start runs; written by the driver.">
    <bitfield name="TASK_NUMBER" low="0" high="11" brief="Tasks to run, at most 4095."/>
    <bitfield name="TASK_PP_EN" pos="12" brief="Fetch the next task while this one still runs."/>
    <bitfield name="TASK_COUNT_CLEAR" pos="13" brief="Resets the count of finished tasks."/>
    <bitfield name="RESERVED_0" low="14" high="31"/>
  </reg32>
  <reg32 offset="0x0034" name="TASK_DMA_BASE_ADDR" brief="A base for the addresses in tasks; written by the driver.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="DMA_BASE_ADDR" low="4" high="31" type="address" shr="4"
        brief="Added to every address that the blocks use."/>
  </reg32>
  <reg32 offset="0x003c" name="TASK_STATUS" variants="RK3588 RK3566 RK3568"
      brief="Progress through a chain; read only.">
    <bitfield name="TASK_STATUS" low="0" high="27" brief="The low 12 bits count finished tasks."/>
    <bitfield name="RESERVED_0" low="28" high="31"/>
  </reg32>
</domain>

<domain name="CNA" width="32" variants="RK3588"
    brief="Reads features and weights into the convolution buffer (CBUF) and feeds the multipliers.">
  <reg32 offset="0x1000" name="S_STATUS" brief="What the two register groups are doing; read only.">
    <bitfield name="STATUS_0" low="0" high="1" brief="Group 0: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_1" low="2" high="15"/>
    <bitfield name="STATUS_1" low="16" high="17" brief="Group 1: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_0" low="18" high="31"/>
  </reg32>
  <reg32 offset="0x1004" name="S_POINTER"
      brief="Which of the block's two register groups is written and run. Vendor streams write 0xe, so that the groups
      alternate, or 0x30 round a lookup table.">
    <bitfield name="POINTER" pos="0" brief="The group that is written."/>
    <bitfield name="POINTER_PP_EN" pos="1" brief="The group that is written alternates with each start."/>
    <bitfield name="EXECUTER_PP_EN" pos="2" brief="The group that runs alternates with each start."/>
    <bitfield name="POINTER_PP_MODE" pos="3"
        brief="The next group to write is the opposite of: 0 the one that runs, 1 the one last written."/>
    <bitfield name="POINTER_PP_CLEAR" pos="4" brief="Write group 0 next."/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5" brief="Run group 0 next."/>
    <bitfield name="RESERVED_1" low="6" high="15"/>
    <bitfield name="EXECUTER" pos="16" brief="The group that runs."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x1008" name="OPERATION_ENABLE" brief="Starts this block alone. Streams use the start word instead.">
    <bitfield name="OP_EN" pos="0" brief="1 starts the block."/>
    <bitfield name="RESERVED_0" low="1" high="31"/>
  </reg32>
  <reg32 offset="0x100c" name="CONV_CON1" brief="Kind of convolution, number formats and input layout.">
    <bitfield name="CONV_MODE" low="0" high="3" type="conv_mode"
        brief="Direct or depthwise. CORE, DPU and DPU_RDMA must agree."/>
    <bitfield name="IN_PRECISION" low="4" high="6" type="cna_precision" brief="Number format of the input in memory."/>
    <bitfield name="PROC_PRECISION" low="7" high="9" type="cna_precision" brief="Number format of the multiplication."/>
    <bitfield name="RESERVED_2" low="10" high="11"/>
    <bitfield name="ARGB_IN" low="12" high="15" type="pixel_mode"
        brief="Channels in a packed pixel, plus 7. Zero for planar input."/>
    <bitfield name="DECONV" pos="16" brief="Transposed convolution: zeros are put between input pixels."/>
    <bitfield name="RESERVED_1" low="17" high="28"/>
    <bitfield name="GROUP_LINE_OFF" pos="29"
        brief="Changes the unit of LINE_STRIDE and SURF_STRIDE; set for packed pixels and column tiles."/>
    <bitfield name="NONALIGN_DMA" pos="30"
        brief="The input is packed pixels, not planes of 16-byte atoms. Goes with ARGB_IN."/>
    <bitfield name="RESERVED_0" pos="31"/>
  </reg32>
  <reg32 offset="0x1010" name="CONV_CON2" brief="When the multipliers may begin.">
    <bitfield name="CMD_FIFO_SRST" pos="0" rk:arithmetic="no" brief="Empties the command queue; for debugging."/>
    <bitfield name="CSC_DO_EN" pos="1" brief="1 withholds features from CORE."/>
    <bitfield name="CSC_WO_EN" pos="2" brief="1 withholds weights from CORE."/>
    <bitfield name="RESERVED_2" pos="3"/>
    <bitfield name="FEATURE_GRAINS" low="4" high="13" rk:arithmetic="no"
        brief="Input rows to hold in the CBUF before work begins. No rule is known that makes a value safe."/>
    <bitfield name="RESERVED_1" low="14" high="15"/>
    <bitfield name="KERNEL_GROUP" low="16" high="23" rk:arithmetic="no"
        brief="Groups of kernels (32 in int8, else 16), less one."/>
    <bitfield name="RESERVED_0" low="24" high="31"
        brief="The vendor puts 0x10 or 0x20 here when 2 or 3 cores share a convolution by rows, and 0x40 or 0x50 when by
        kernels. Guess: it joins the cores; those are the codes that the manual gives for NN_MODE."/>
  </reg32>
  <reg32 offset="0x1014" name="CONV_CON3" brief="Stride and dilation.">
    <bitfield name="CONV_X_STRIDE" low="0" high="2" brief="Input pixels from one output pixel to the next."/>
    <bitfield name="CONV_Y_STRIDE" low="3" high="5" brief="Input rows from one output row to the next."/>
    <bitfield name="RESERVED_3" low="6" high="7"/>
    <bitfield name="DECONV_X_STRIDE" low="8" high="10" add="1" brief="Stride of a transposed convolution along a row."/>
    <bitfield name="DECONV_Y_STRIDE" low="11" high="13" add="1"
        brief="Stride of a transposed convolution down the rows."/>
    <bitfield name="RESERVED_2" low="14" high="15"/>
    <bitfield name="ATROUS_X_DILATION" low="16" high="20" add="1" brief="Dilation along a row."/>
    <bitfield name="ATROUS_Y_DILATION" low="21" high="25" add="1" brief="Dilation down the rows."/>
    <bitfield name="RESERVED_1" low="26" high="27"/>
    <bitfield name="NN_MODE" low="28" high="30"
        brief="Joins the multipliers of several cores; 0 for a core on its own."/>
    <bitfield name="RESERVED_0" pos="31"/>
  </reg32>
  <reg32 offset="0x1020" name="DATA_SIZE0" brief="Size of this task's input, without padding.">
    <bitfield name="DATAIN_HEIGHT" low="0" high="10" brief="Input rows."/>
    <bitfield name="RESERVED_1" low="11" high="15"/>
    <bitfield name="DATAIN_WIDTH" low="16" high="26" brief="Input pixels in a row."/>
    <bitfield name="RESERVED_0" low="27" high="31"/>
  </reg32>
  <reg32 offset="0x1024" name="DATA_SIZE1" brief="Channels of this task's input.">
    <bitfield name="DATAIN_CHANNEL" low="0" high="15" brief="Channels, rounded up to whole atoms."/>
    <bitfield name="DATAIN_CHANNEL_REAL" low="16" high="29" add="1"
        brief="Channels that hold data. The vendor compiler stores (channels - 1) mod 64; channels - 1 is reported to
        work too."/>
    <bitfield name="RESERVED_0" low="30" high="31"/>
  </reg32>
  <reg32 offset="0x1028" name="DATA_SIZE2" brief="Width of this task's output.">
    <bitfield name="DATAOUT_WIDTH" low="0" high="10" brief="Output pixels in a row."/>
    <bitfield name="RESERVED_0" low="11" high="31"/>
  </reg32>
  <reg32 offset="0x102c" name="DATA_SIZE3" brief="Area of this task's output.">
    <bitfield name="DATAOUT_ATOMICS" low="0" high="21" brief="Output pixels: width times rows."/>
    <bitfield name="SURF_MODE" low="22" high="23"
        brief="Planes handled as one series: 0 and 1 mean one, 2 two, 3 four."/>
    <bitfield name="RESERVED_0" low="24" high="31"/>
  </reg32>
  <reg32 offset="0x1030" name="WEIGHT_SIZE0" brief="Size of this task's weights.">
    <bitfield name="WEIGHT_BYTES" low="0" high="31"
        brief="Bytes of all kernels: WEIGHT_BYTES_PER_KERNEL times WEIGHT_KERNELS."/>
  </reg32>
  <reg32 offset="0x1034" name="WEIGHT_SIZE1" brief="Size of one kernel.">
    <bitfield name="WEIGHT_BYTES_PER_KERNEL" low="0" high="18"
        brief="Bytes of one kernel as stored, padding channels included."/>
    <bitfield name="RESERVED_0" low="19" high="31"/>
  </reg32>
  <reg32 offset="0x1038" name="WEIGHT_SIZE2" brief="Shape of the weights.">
    <bitfield name="WEIGHT_KERNELS" low="0" high="13"
        brief="Kernels, one for each output channel; 1 in depthwise mode."/>
    <bitfield name="RESERVED_2" low="14" high="15"/>
    <bitfield name="WEIGHT_HEIGHT" low="16" high="20" brief="Kernel rows."/>
    <bitfield name="RESERVED_1" low="21" high="23"/>
    <bitfield name="WEIGHT_WIDTH" low="24" high="28" brief="Kernel columns."/>
    <bitfield name="RESERVED_0" low="29" high="31"/>
  </reg32>
  <reg32 offset="0x1040" name="CBUF_CON0" brief="How the 12 CBUF banks of 32 KiB are shared.">
    <bitfield name="DATA_BANK" low="0" high="3" rk:arithmetic="no" brief="Banks that hold input rows."/>
    <bitfield name="WEIGHT_BANK" low="4" high="7" rk:arithmetic="no" brief="Banks that hold weights."/>
    <bitfield name="FC_DATA_BANK" low="8" high="10" rk:arithmetic="no"
        brief="Banks for zero skipping. Must be 0 unless FC_SKIP_EN is set."/>
    <bitfield name="RESERVED_1" pos="11"/>
    <bitfield name="DATA_REUSE" pos="12"
        brief="Keep the features that the task before left in the CBUF instead of reading them."/>
    <bitfield name="WEIGHT_REUSE" pos="13"
        brief="Keep the weights that the task before left in the CBUF instead of reading them."/>
    <bitfield name="RESERVED_0" low="14" high="31"/>
  </reg32>
  <reg32 offset="0x1044" name="CBUF_CON1" brief="Room that the input takes in the CBUF.">
    <bitfield name="DATA_ENTRIES" low="0" high="13" rk:arithmetic="no"
        brief="64-byte entries for one planar input row; for packed pixels, the padded width times the rows."/>
    <bitfield name="RESERVED_0" low="14" high="31" rk:arithmetic="no"
        brief="The vendor compiler lets DATA_ENTRIES run on into these bits for large packed inputs."/>
  </reg32>
  <reg32 offset="0x104c" name="CVT_CON0" rk:runtime="yes"
      brief="The input converter, which scales and offsets packed pixels.">
    <bitfield name="CVT_BYPASS" pos="0" rk:runtime="yes" brief="The input passes unchanged."/>
    <bitfield name="CVT_TYPE" pos="1" type="cvt_order" rk:runtime="yes"
        brief="Whether the offset comes before or after the scale."/>
    <bitfield name="ROUND_TYPE" pos="2" type="rounding" rk:runtime="yes" brief="How the converter rounds a half."/>
    <bitfield name="DATA_SIGN" pos="3" rk:runtime="yes" brief="Input bytes are signed."/>
    <bitfield name="CVT_TRUNCATE_0" low="4" high="9" rk:runtime="yes"
        brief="Right shift after scaling, for channel 0."/>
    <bitfield name="CVT_TRUNCATE_1" low="10" high="15" rk:runtime="yes"
        brief="Right shift after scaling, for channel 1."/>
    <bitfield name="CVT_TRUNCATE_2" low="16" high="21" rk:runtime="yes"
        brief="Right shift after scaling, for channel 2."/>
    <bitfield name="CVT_TRUNCATE_3" low="22" high="27" rk:runtime="yes"
        brief="Right shift after scaling, for channel 3."/>
    <bitfield name="RESERVED_0" low="28" high="31"/>
  </reg32>
  <reg32 offset="0x1050" name="CVT_CON1" brief="Input conversion of channel 0.">
    <bitfield name="CVT_OFFSET0" low="0" high="15" type="int" brief="Addend for channel 0."/>
    <bitfield name="CVT_SCALE0" low="16" high="31" brief="Multiplier for channel 0."/>
  </reg32>
  <reg32 offset="0x1054" name="CVT_CON2" brief="Input conversion of channel 1.">
    <bitfield name="CVT_OFFSET1" low="0" high="15" type="int" brief="Addend for channel 1."/>
    <bitfield name="CVT_SCALE1" low="16" high="31" brief="Multiplier for channel 1."/>
  </reg32>
  <reg32 offset="0x1058" name="CVT_CON3" brief="Input conversion of channel 2.">
    <bitfield name="CVT_OFFSET2" low="0" high="15" type="int" brief="Addend for channel 2."/>
    <bitfield name="CVT_SCALE2" low="16" high="31" brief="Multiplier for channel 2."/>
  </reg32>
  <reg32 offset="0x105c" name="CVT_CON4" brief="Input conversion of channel 3.">
    <bitfield name="CVT_OFFSET3" low="0" high="15" type="int" brief="Addend for channel 3."/>
    <bitfield name="CVT_SCALE3" low="16" high="31" brief="Multiplier for channel 3."/>
  </reg32>
  <reg32 offset="0x1060" name="FC_CON0" brief="Zero skipping for fully connected layers.">
    <bitfield name="FC_SKIP_EN" pos="0" brief="Turns zero skipping on."/>
    <bitfield name="RESERVED_0" low="1" high="15"/>
    <bitfield name="FC_SKIP_DATA" low="16" high="31" brief="The input value whose weights are not read."/>
  </reg32>
  <reg32 offset="0x1064" name="FC_CON1" brief="Zero skipping for fully connected layers.">
    <bitfield name="DATA_OFFSET" low="0" high="16" brief="Offset into the input while skipping zeros."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x1068" name="PAD_CON0" brief="Padding. That on the right and below follows from the output size.">
    <bitfield name="PAD_TOP" low="0" high="3" brief="Rows of padding above the input."/>
    <bitfield name="PAD_LEFT" low="4" high="7" brief="Columns of padding before the input."/>
    <bitfield name="RESERVED_0" low="8" high="31"/>
  </reg32>
  <reg32 offset="0x1070" name="FEATURE_DATA_ADDR" rk:role="input" brief="Where the input lies.">
    <bitfield name="FEATURE_BASE_ADDR" low="0" high="31" type="address"
        brief="Address of this task's first input pixel."/>
  </reg32>
  <reg32 offset="0x1074" name="FC_CON2" brief="Zero skipping for fully connected layers.">
    <bitfield name="WEIGHT_OFFSET" low="0" high="16" brief="Offset into the weights while skipping zeros."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x1078" name="DMA_CON0" brief="Bus bursts for reading.">
    <bitfield name="DATA_BURST_LEN" low="0" high="3" add="1" rk:arithmetic="no"
        brief="Beats in a burst of features: 4, 8 or 16."/>
    <bitfield name="RESERVED_1" low="4" high="15"/>
    <bitfield name="WEIGHT_BURST_LEN" low="16" high="19" add="1" rk:arithmetic="no"
        brief="Beats in a burst of weights: 4, 8 or 16."/>
    <bitfield name="RESERVED_0" low="20" high="30"/>
    <bitfield name="OV4K_BYPASS" pos="31" rk:arithmetic="no" brief="Do not split bursts at 4 KiB boundaries."/>
  </reg32>
  <reg32 offset="0x107c" name="DMA_CON1" brief="Distance between input rows in memory.">
    <bitfield name="LINE_STRIDE" low="0" high="27"
        brief="Four times the atoms in a row; with GROUP_LINE_OFF, the atoms or packed pixels in a row."/>
    <bitfield name="RESERVED_0" low="28" high="31"/>
  </reg32>
  <reg32 offset="0x1080" name="DMA_CON2" brief="Distance between input planes in memory.">
    <bitfield name="SURF_STRIDE" low="0" high="27" type="int"
        brief="Atoms in a plane, less LINE_STRIDE (with GROUP_LINE_OFF, less DMA_WIDTH). Negative for inputs of under
        four rows."/>
    <bitfield name="RESERVED_0" low="28" high="31"/>
  </reg32>
  <reg32 offset="0x1084" name="FC_DATA_SIZE0" brief="The area that is read from memory.">
    <bitfield name="DMA_HEIGHT" low="0" high="10" brief="Rows read."/>
    <bitfield name="RESERVED_1" low="11" high="15"/>
    <bitfield name="DMA_WIDTH" low="16" high="29" brief="Pixels read from each row."/>
    <bitfield name="RESERVED_0" low="30" high="31"/>
  </reg32>
  <reg32 offset="0x1088" name="FC_DATA_SIZE1" brief="The channels that are read from memory.">
    <bitfield name="DMA_CHANNEL" low="0" high="15" brief="Channels read, in whole atoms."/>
    <bitfield name="RESERVED_0" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x1090" name="CLK_GATE" brief="Keeps clocks running in idle parts.">
    <bitfield name="CNA_FEATURE_DISABLE_CLKGATE" pos="0" rk:arithmetic="no"
        brief="Never stop the feature reader's clock."/>
    <bitfield name="CNA_WEIGHT_DISABLE_CLKGATE" pos="1" rk:arithmetic="no"
        brief="Never stop the weight reader's clock."/>
    <bitfield name="CSC_DISABLE_CLKGATE" pos="2" rk:arithmetic="no" brief="Never stop the sequencer's clock."/>
    <bitfield name="RESERVED_1" pos="3"/>
    <bitfield name="CBUF_CS_DISABLE_CLKGATE" pos="4" rk:arithmetic="no" brief="Never stop the CBUF's clock."/>
    <bitfield name="RESERVED_0" low="5" high="31"/>
  </reg32>
  <reg32 offset="0x1100" name="DCOMP_CTRL" brief="Decompression of weights.">
    <bitfield name="DECOMP_CONTROL" low="0" high="2" brief="Decompression mode; 0 for plain weights."/>
    <bitfield name="WT_DEC_BYPASS" pos="3" brief="Skip the decompressor."/>
    <bitfield name="RESERVED_0" low="4" high="31"/>
  </reg32>
  <reg32 offset="0x1104" name="DCOMP_REGNUM" brief="Decompression of weights.">
    <bitfield name="DCOMP_REGNUM" low="0" high="31" brief="Guess: how many of the DCOMP_AMOUNT registers are in use."/>
  </reg32>
  <reg32 offset="0x1110" name="DCOMP_ADDR0" rk:role="weights" brief="Where the weights lie, compressed or not.">
    <bitfield name="DECOMPRESS_ADDR0" low="0" high="31" type="address" brief="Address of this task's first kernel."/>
  </reg32>
  <reg32 offset="0x1140" name="DCOMP_AMOUNT0" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT0" low="0" high="31" brief="Size of compressed piece 0; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1144" name="DCOMP_AMOUNT1" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT1" low="0" high="31" brief="Size of compressed piece 1; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1148" name="DCOMP_AMOUNT2" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT2" low="0" high="31" brief="Size of compressed piece 2; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x114c" name="DCOMP_AMOUNT3" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT3" low="0" high="31" brief="Size of compressed piece 3; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1150" name="DCOMP_AMOUNT4" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT4" low="0" high="31" brief="Size of compressed piece 4; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1154" name="DCOMP_AMOUNT5" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT5" low="0" high="31" brief="Size of compressed piece 5; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1158" name="DCOMP_AMOUNT6" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT6" low="0" high="31" brief="Size of compressed piece 6; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x115c" name="DCOMP_AMOUNT7" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT7" low="0" high="31" brief="Size of compressed piece 7; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1160" name="DCOMP_AMOUNT8" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT8" low="0" high="31" brief="Size of compressed piece 8; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1164" name="DCOMP_AMOUNT9" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT9" low="0" high="31" brief="Size of compressed piece 9; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1168" name="DCOMP_AMOUNT10" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT10" low="0" high="31" brief="Size of compressed piece 10; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x116c" name="DCOMP_AMOUNT11" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT11" low="0" high="31" brief="Size of compressed piece 11; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1170" name="DCOMP_AMOUNT12" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT12" low="0" high="31" brief="Size of compressed piece 12; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1174" name="DCOMP_AMOUNT13" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT13" low="0" high="31" brief="Size of compressed piece 13; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1178" name="DCOMP_AMOUNT14" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT14" low="0" high="31" brief="Size of compressed piece 14; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x117c" name="DCOMP_AMOUNT15" brief="Decompression of weights.">
    <bitfield name="DCOMP_AMOUNT15" low="0" high="31" brief="Size of compressed piece 15; 0 for plain weights."/>
  </reg32>
  <reg32 offset="0x1180" name="CVT_CON5" rk:runtime="yes" brief="Which lanes the input converter works on.">
    <bitfield name="PER_CHANNEL_CVT_EN" low="0" high="31" rk:runtime="yes"
        brief="A bit for each value of a 16-byte atom; 1 converts it."/>
  </reg32>
  <reg32 offset="0x1184" name="PAD_CON1" brief="What padding holds.">
    <bitfield name="PAD_VALUE" low="0" high="31" type="int"
        brief="The value of a padding pixel: 0 in fp16, the input's zero point in int8."/>
  </reg32>
</domain>

<domain name="CORE" width="32" variants="RK3588" brief="The multipliers and accumulators.">
  <reg32 offset="0x3000" name="S_STATUS" brief="What the two register groups are doing; read only.">
    <bitfield name="STATUS_0" low="0" high="1" brief="Group 0: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_1" low="2" high="15"/>
    <bitfield name="STATUS_1" low="16" high="17" brief="Group 1: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_0" low="18" high="31"/>
  </reg32>
  <reg32 offset="0x3004" name="S_POINTER"
      brief="Which of the block's two register groups is written and run. Vendor streams write 0xe, so that the groups
      alternate, or 0x30 round a lookup table.">
    <bitfield name="POINTER" pos="0" brief="The group that is written."/>
    <bitfield name="POINTER_PP_EN" pos="1" brief="The group that is written alternates with each start."/>
    <bitfield name="EXECUTER_PP_EN" pos="2" brief="The group that runs alternates with each start."/>
    <bitfield name="POINTER_PP_MODE" pos="3"
        brief="The next group to write is the opposite of: 0 the one that runs, 1 the one last written."/>
    <bitfield name="POINTER_PP_CLEAR" pos="4" brief="Write group 0 next."/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5" brief="Run group 0 next."/>
    <bitfield name="RESERVED_1" low="6" high="15"/>
    <bitfield name="EXECUTER" pos="16" brief="The group that runs."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x3008" name="OPERATION_ENABLE" brief="Starts this block alone. Streams use the start word instead.">
    <bitfield name="OP_EN" pos="0" brief="1 starts the block."/>
    <bitfield name="RESERVED_0" low="1" high="31"/>
  </reg32>
  <reg32 offset="0x300c" name="MAC_GATING" brief="Clock gating of the multipliers.">
    <bitfield name="SLCG_OP_EN" low="0" high="26" rk:arithmetic="no"
        brief="A clock enable for each part of the array."/>
    <bitfield name="RESERVED_0" low="27" high="31"/>
  </reg32>
  <reg32 offset="0x3010" name="MISC_CFG" brief="Mode of the multipliers.">
    <bitfield name="QD_EN" pos="0" brief="Guess: also sum the inputs, which DPU needs to apply a weight offset."/>
    <bitfield name="DW_EN" pos="1" brief="Depthwise: channels are not summed."/>
    <bitfield name="RESERVED_2" low="2" high="7"/>
    <bitfield name="PROC_PRECISION" low="8" high="10" type="cna_precision"
        brief="Number format of the multiplication; as in CNA."/>
    <bitfield name="RESERVED_1" low="11" high="13"/>
    <bitfield name="SOFT_GATING" low="14" high="19" rk:arithmetic="no" brief="Clock gating of the accumulators."/>
    <bitfield name="RESERVED_0" low="20" high="31"/>
  </reg32>
  <reg32 offset="0x3014" name="DATAOUT_SIZE_0" brief="Size of this task's output.">
    <bitfield name="DATAOUT_WIDTH" low="0" high="15" add="1" brief="Output pixels in a row."/>
    <bitfield name="DATAOUT_HEIGHT" low="16" high="31" add="1" brief="Output rows."/>
  </reg32>
  <reg32 offset="0x3018" name="DATAOUT_SIZE_1" brief="Channels of this task's output.">
    <bitfield name="DATAOUT_CHANNEL" low="0" high="15" add="1"
        brief="Output channels, rounded up to whole groups of kernels."/>
    <bitfield name="RESERVED_0" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x301c" name="CLIP_TRUNCATE" brief="Narrows integer sums.">
    <bitfield name="CLIP_TRUNCATE" low="0" high="4" brief="Right shift of each sum."/>
    <bitfield name="RESERVED_1" pos="5"/>
    <bitfield name="ROUND_TYPE" pos="6" type="rounding" brief="How the shift rounds a half."/>
    <bitfield name="RESERVED_0" low="7" high="31"/>
  </reg32>
  <reg32 offset="0x3030" name="RESERVED_3030" brief="In neither the manual nor Mesa, but vendor streams write it.">
    <bitfield name="VALUE" low="0" high="31" brief="Zero in every vendor stream seen. Its effect is not known."/>
  </reg32>
</domain>

<domain name="DPU" width="32" variants="RK3588"
    brief="Works on each sum in three stages (BS, BN, EW), converts it and writes it to memory.">
  <reg32 offset="0x4000" name="S_STATUS" brief="What the two register groups are doing; read only.">
    <bitfield name="STATUS_0" low="0" high="1" brief="Group 0: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_1" low="2" high="15"/>
    <bitfield name="STATUS_1" low="16" high="17" brief="Group 1: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_0" low="18" high="31"/>
  </reg32>
  <reg32 offset="0x4004" name="S_POINTER"
      brief="Which of the block's two register groups is written and run. Vendor streams write 0xe, so that the groups
      alternate, or 0x30 round a lookup table.">
    <bitfield name="POINTER" pos="0" brief="The group that is written."/>
    <bitfield name="POINTER_PP_EN" pos="1" brief="The group that is written alternates with each start."/>
    <bitfield name="EXECUTER_PP_EN" pos="2" brief="The group that runs alternates with each start."/>
    <bitfield name="POINTER_PP_MODE" pos="3"
        brief="The next group to write is the opposite of: 0 the one that runs, 1 the one last written."/>
    <bitfield name="POINTER_PP_CLEAR" pos="4" brief="Write group 0 next."/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5" brief="Run group 0 next."/>
    <bitfield name="RESERVED_1" low="6" high="15"/>
    <bitfield name="EXECUTER" pos="16" brief="The group that runs."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x4008" name="OPERATION_ENABLE" brief="Starts this block alone. Streams use the start word instead.">
    <bitfield name="OP_EN" pos="0" brief="1 starts the block."/>
    <bitfield name="RESERVED_0" low="1" high="31"/>
  </reg32>
  <reg32 offset="0x400c" name="FEATURE_MODE_CFG" brief="Where data comes from and goes to.">
    <bitfield name="FLYING_MODE" pos="0" type="dpu_source" brief="Where the main operand comes from."/>
    <bitfield name="OUTPUT_MODE" low="1" high="2" type="output_mode" brief="Where results go."/>
    <bitfield name="CONV_MODE" low="3" high="4" type="conv_mode" brief="Direct or depthwise; as in CNA."/>
    <bitfield name="BURST_LEN" low="5" high="8" add="1" rk:arithmetic="no"
        brief="Beats in a burst of output: 4, 8 or 16."/>
    <bitfield name="SURF_LEN" low="9" high="24" brief="Length of the run that NONALIGN writes, in atoms."/>
    <bitfield name="NONALIGN" pos="25" brief="Write a plain run of bytes instead of planes."/>
    <bitfield name="RGP_TYPE" low="26" high="29" type="regroup" brief="Size of the pieces that regrouping picks from."/>
    <bitfield name="TP_EN" pos="30" brief="Transpose the output."/>
    <bitfield name="COMB_USE" pos="31"
        brief="Main and element-wise operands come from one read; as bit 0 of DPU_RDMA's COMB_USE."/>
  </reg32>
  <reg32 offset="0x4010" name="DATA_FORMAT" brief="Number formats, and shifts for negative values.">
    <bitfield name="PROC_PRECISION" low="0" high="2" type="precision" brief="Number format of the three stages."/>
    <bitfield name="MC_SURF_OUT" pos="3" brief="Write two or four planes as one series instead of one atom a pixel."/>
    <bitfield name="BS_MUL_SHIFT_VALUE_NEG" low="4" high="9" brief="As BS_MUL_SHIFT_VALUE, for negative values."/>
    <bitfield name="BN_MUL_SHIFT_VALUE_NEG" low="10" high="15" brief="As BN_MUL_SHIFT_VALUE, for negative values."/>
    <bitfield name="EW_TRUNCATE_NEG" low="16" high="25" brief="As EW_TRUNCATE, for negative values."/>
    <bitfield name="IN_PRECISION" low="26" high="28" type="precision" brief="Number format of the input."/>
    <bitfield name="OUT_PRECISION" low="29" high="31" type="precision" brief="Number format of the output in memory."/>
  </reg32>
  <reg32 offset="0x4014" name="OFFSET_PEND" brief="What padding channels hold.">
    <bitfield name="OFFSET_PEND" low="0" high="15" brief="The value written to channels past ORIG_CHANNEL."/>
    <bitfield name="RESERVED_0" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x4020" name="DST_BASE_ADDR" rk:role="output" brief="Where the output goes.">
    <bitfield name="DST_BASE_ADDR" low="0" high="31" type="address" brief="Address of this task's first output pixel."/>
  </reg32>
  <reg32 offset="0x4024" name="DST_SURF_STRIDE" brief="Distance between output planes.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="DST_SURF_STRIDE" low="4" high="31"
        brief="Atoms from one plane to the next: the whole output's area, which the vendor rounds up to 4."/>
  </reg32>
  <reg32 offset="0x4030" name="DATA_CUBE_WIDTH" brief="Width of this task's output.">
    <bitfield name="WIDTH" low="0" high="12" add="1" brief="Pixels in a row."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x4034" name="DATA_CUBE_HEIGHT" brief="Height of this task's output.">
    <bitfield name="HEIGHT" low="0" high="12" add="1" brief="Rows."/>
    <bitfield name="RESERVED_1" low="13" high="21"/>
    <bitfield name="MINMAX_CTL" type="minmax" low="22" high="24"
        brief="Search for an extreme: bit 0 turns it on, bit 1 picks which, bit 2 keeps only the value."/>
    <bitfield name="RESERVED_0" low="25" high="31"/>
  </reg32>
  <reg32 offset="0x4038" name="DATA_CUBE_NOTCH_ADDR" brief="The gap after each output row, for column tiles.">
    <bitfield name="NOTCH_ADDR_0" low="0" high="12"
        brief="Atoms to skip from the end of a row to the start of the next."/>
    <bitfield name="RESERVED_1" low="13" high="15"/>
    <bitfield name="NOTCH_ADDR_1" low="16" high="28"
        brief="Vendor convolutions set it as NOTCH_ADDR_0. How the two differ is not known."/>
    <bitfield name="RESERVED_0" low="29" high="31"/>
  </reg32>
  <reg32 offset="0x403c" name="DATA_CUBE_CHANNEL" brief="Channels of this task's output.">
    <bitfield name="CHANNEL" low="0" high="12" add="1" brief="Channels written, padding included."/>
    <bitfield name="RESERVED_1" low="13" high="15"/>
    <bitfield name="ORIG_CHANNEL" low="16" high="28" add="1" brief="Channels that hold results."/>
    <bitfield name="RESERVED_0" low="29" high="31"/>
  </reg32>
  <reg32 offset="0x4040" name="BS_CFG" rk:reset="0x53" brief="The first stage: add, multiply, ReLU. Biases go here.">
    <bitfield name="BS_BYPASS" pos="0" brief="Skip the whole stage."/>
    <bitfield name="BS_ALU_BYPASS" pos="1" brief="Skip the addition."/>
    <bitfield name="RESERVED_2" low="2" high="3"/>
    <bitfield name="BS_MUL_BYPASS" pos="4" brief="Skip the multiplication."/>
    <bitfield name="BS_MUL_PRELU" pos="5" brief="Multiply negative values only."/>
    <bitfield name="BS_RELU_BYPASS" pos="6" brief="Skip this stage's ReLU."/>
    <bitfield name="BS_RELUX_EN" pos="7" brief="ReLU also clips above, at BS_RELUX_CMP_DAT."/>
    <bitfield name="BS_ALU_SRC" pos="8" type="operand_source" brief="Where the addend comes from."/>
    <bitfield name="RESERVED_1" low="9" high="15"/>
    <bitfield name="BS_ALU_ALGO" low="16" high="19" type="alu"
        brief="The operation with the addend: only ADD and SUBTRACT are defined here."/>
    <bitfield name="RESERVED_0" low="20" high="31"/>
  </reg32>
  <reg32 offset="0x4044" name="BS_ALU_CFG" brief="The first stage's constant addend.">
    <bitfield name="BS_ALU_OPERAND" low="0" high="31"
        brief="An integer or the bits of a float32; used when BS_ALU_SRC is 0."/>
  </reg32>
  <reg32 offset="0x4048" name="BS_MUL_CFG" brief="The first stage's multiplication.">
    <bitfield name="BS_MUL_SRC" pos="0" type="operand_source" brief="Where the multiplier comes from."/>
    <bitfield name="BS_TRUNCATE_SRC" pos="1" type="operand_source" brief="Where the shift comes from."/>
    <bitfield name="RESERVED_1" low="2" high="7"/>
    <bitfield name="BS_MUL_SHIFT_VALUE" low="8" high="13" brief="Right shift of a positive product."/>
    <bitfield name="RESERVED_0" low="14" high="15"/>
    <bitfield name="BS_MUL_OPERAND" low="16" high="31"
        brief="An integer or the bits of an fp16; used when BS_MUL_SRC is 0."/>
  </reg32>
  <reg32 offset="0x404c" name="BS_RELUX_CMP_VALUE" brief="Upper limit of the first stage's ReLU.">
    <bitfield name="BS_RELUX_CMP_DAT" low="0" high="31" brief="The limit: an integer or the bits of a float32."/>
  </reg32>
  <reg32 offset="0x4050" name="BS_OW_CFG" brief="Grouping of output planes, and the weight offset.">
    <bitfield name="OW_SRC" pos="0" type="operand_source" brief="Where the weight offset comes from."/>
    <bitfield name="OD_BYPASS" pos="1" brief="Do not apply a weight offset."/>
    <bitfield name="SIZE_E_0" low="2" high="4" add="1"
        brief="Planes in the first group of kernels: 2 for direct fp16, 4 for depthwise or fp32, 1 for copies."/>
    <bitfield name="SIZE_E_1" low="5" high="7" add="1" brief="As SIZE_E_0, for the groups in between."/>
    <bitfield name="SIZE_E_2" low="8" high="10" add="1" brief="As SIZE_E_0, for the last group."/>
    <bitfield name="RESERVED_0" low="11" high="26"/>
    <bitfield name="TP_ORG_EN" pos="27" brief="Guess: transposes whole atoms."/>
    <bitfield name="RGP_CNTER" low="28" high="31" brief="Regrouping keeps one piece in 2 to this power."/>
  </reg32>
  <reg32 offset="0x4054" name="BS_OW_OP" brief="The weight offset of quantised convolutions.">
    <bitfield name="OW_OP" low="0" high="15" type="int" brief="Added to every weight, when OW_SRC is 0."/>
    <bitfield name="RESERVED_0" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x4058" name="WDMA_SIZE_0" brief="What the writer stores.">
    <bitfield name="CHANNEL_WDMA" low="0" high="12" add="1" brief="Channels written."/>
    <bitfield name="RESERVED_1" low="13" high="15"/>
    <bitfield name="SIZE_C_WDMA" low="16" high="26"
        brief="Guess: groups of channels in a transposed or regrouped output, less one."/>
    <bitfield name="TP_PRECISION" pos="27" brief="Transposed values have 16 bits, not 8."/>
    <bitfield name="RESERVED_0" low="28" high="31"/>
  </reg32>
  <reg32 offset="0x405c" name="WDMA_SIZE_1" brief="What the writer stores.">
    <bitfield name="WIDTH_WDMA" low="0" high="12" add="1" brief="Pixels written in a row."/>
    <bitfield name="RESERVED_1" low="13" high="15"/>
    <bitfield name="HEIGHT_WDMA" low="16" high="28" add="1" brief="Rows written."/>
    <bitfield name="RESERVED_0" low="29" high="31"/>
  </reg32>
  <reg32 offset="0x4060" name="BN_CFG" rk:reset="0x53" brief="The second stage: add, multiply, ReLU.">
    <bitfield name="BN_BYPASS" pos="0" brief="Skip the whole stage."/>
    <bitfield name="BN_ALU_BYPASS" pos="1" brief="Skip the addition."/>
    <bitfield name="RESERVED_2" low="2" high="3"/>
    <bitfield name="BN_MUL_BYPASS" pos="4" brief="Skip the multiplication."/>
    <bitfield name="BN_MUL_PRELU" pos="5" brief="Multiply negative values only."/>
    <bitfield name="BN_RELU_BYPASS" pos="6" brief="Skip this stage's ReLU."/>
    <bitfield name="BN_RELUX_EN" pos="7" brief="ReLU also clips above, at BN_RELUX_CMP_DAT."/>
    <bitfield name="BN_ALU_SRC" pos="8" type="operand_source" brief="Where the addend comes from."/>
    <bitfield name="RESERVED_1" low="9" high="15"/>
    <bitfield name="BN_ALU_ALGO" low="16" high="19" type="alu"
        brief="The operation with the addend: only ADD and SUBTRACT are defined here."/>
    <bitfield name="RESERVED_0" low="20" high="31"/>
  </reg32>
  <reg32 offset="0x4064" name="BN_ALU_CFG" brief="The second stage's constant addend.">
    <bitfield name="BN_ALU_OPERAND" low="0" high="31"
        brief="An integer or the bits of a float32; used when BN_ALU_SRC is 0."/>
  </reg32>
  <reg32 offset="0x4068" name="BN_MUL_CFG" brief="The second stage's multiplication.">
    <bitfield name="BN_MUL_SRC" pos="0" type="operand_source" brief="Where the multiplier comes from."/>
    <bitfield name="BN_TRUNCATE_SRC" pos="1" type="operand_source" brief="Where the shift comes from."/>
    <bitfield name="RESERVED_1" low="2" high="7"/>
    <bitfield name="BN_MUL_SHIFT_VALUE" low="8" high="13" brief="Right shift of a positive product."/>
    <bitfield name="RESERVED_0" low="14" high="15"/>
    <bitfield name="BN_MUL_OPERAND" low="16" high="31"
        brief="An integer or the bits of an fp16; used when BN_MUL_SRC is 0."/>
  </reg32>
  <reg32 offset="0x406c" name="BN_RELUX_CMP_VALUE" brief="Upper limit of the second stage's ReLU.">
    <bitfield name="BN_RELUX_CMP_DAT" low="0" high="31" brief="The limit: an integer or the bits of a float32."/>
  </reg32>
  <reg32 offset="0x4070" name="EW_CFG" brief="The third stage: an element-wise operation, the lookup table and ReLU.">
    <bitfield name="EW_BYPASS" pos="0" brief="Skip the whole stage."/>
    <bitfield name="EW_OP_BYPASS" pos="1" brief="Skip the operation with the operand."/>
    <bitfield name="EW_OP_TYPE" pos="2" type="ew_operation" brief="Use the ALU or the multiplier."/>
    <bitfield name="RESERVED_2" low="3" high="4"/>
    <bitfield name="EW_MUL_PRELU" pos="5" brief="Multiply negative values only."/>
    <bitfield name="EW_OP_SRC" pos="6" type="operand_source" brief="Where the operand comes from."/>
    <bitfield name="EW_LUT_BYPASS" pos="7" brief="Skip the lookup table."/>
    <bitfield name="EW_OP_CVT_BYPASS" pos="8" brief="Use the operand without scale, shift and offset."/>
    <bitfield name="EW_RELU_BYPASS" pos="9" brief="Skip this stage's ReLU."/>
    <bitfield name="EW_RELUX_EN" pos="10" brief="ReLU also clips above, at EW_RELUX_CMP_DAT."/>
    <bitfield name="RESERVED_1" low="11" high="15"/>
    <bitfield name="EW_ALU_ALGO" low="16" high="19" type="alu" brief="The operation, when EW_OP_TYPE is ALU."/>
    <bitfield name="EW_BINARY_EN" pos="20" brief="Guess: minimum and maximum give 0 or 1 instead of a value."/>
    <bitfield name="EW_EQUAL_EN" pos="21" brief="Guess: a comparison also holds for equal values."/>
    <bitfield name="EDATA_SIZE" low="22" high="23" type="element_size"
        brief="Size of a value of the operand from memory."/>
    <bitfield name="RESERVED_0" low="24" high="27"/>
    <bitfield name="EW_DATA_MODE" low="28" high="29" type="operand_mode" brief="How the operand from memory varies."/>
    <bitfield name="EW_CVT_ROUND" pos="30" type="rounding" brief="How the operand's converter rounds a half."/>
    <bitfield name="EW_CVT_TYPE" pos="31" type="cvt_order"
        brief="Whether the operand's offset comes before or after its scale."/>
  </reg32>
  <reg32 offset="0x4074" name="EW_CVT_OFFSET_VALUE" brief="Conversion of the element-wise operand.">
    <bitfield name="EW_OP_CVT_OFFSET" low="0" high="31" type="int" brief="Added to the operand."/>
  </reg32>
  <reg32 offset="0x4078" name="EW_CVT_SCALE_VALUE" brief="Conversion of the element-wise operand.">
    <bitfield name="EW_OP_CVT_SCALE" low="0" high="15" brief="Multiplier of the operand."/>
    <bitfield name="EW_OP_CVT_SHIFT" low="16" high="21" brief="Right shift of the scaled operand."/>
    <bitfield name="EW_TRUNCATE" low="22" high="31" brief="Right shift of the stage's result."/>
  </reg32>
  <reg32 offset="0x407c" name="EW_RELUX_CMP_VALUE" brief="Upper limit of the third stage's ReLU.">
    <bitfield name="EW_RELUX_CMP_DAT" low="0" high="31" brief="The limit: an integer or the bits of a float32."/>
  </reg32>
  <reg32 offset="0x4080" name="OUT_CVT_OFFSET" brief="The output converter.">
    <bitfield name="OUT_CVT_OFFSET" low="0" high="31" type="int" brief="Added last: the output's zero point."/>
  </reg32>
  <reg32 offset="0x4084" name="OUT_CVT_SCALE" rk:reset="0x1" brief="The output converter.">
    <bitfield name="OUT_CVT_SCALE" low="0" high="15"
        brief="Multiplier of each result. It has no effect on float32 output of floats while FP32TOFP16_EN is 0."/>
    <bitfield name="FP32TOFP16_EN" pos="16" brief="Round float32 results to fp16."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x4088" name="OUT_CVT_SHIFT" brief="The output converter.">
    <bitfield name="OUT_CVT_SHIFT" low="0" high="11" brief="Right shift after the scale, rounding to nearest."/>
    <bitfield name="MINUS_EXP" low="12" high="19" brief="Guess: taken from the exponent of a floating-point result."/>
    <bitfield name="RESERVED_0" low="20" high="29"/>
    <bitfield name="CVT_ROUND" pos="30" type="rounding" brief="How the shift rounds a half."/>
    <bitfield name="CVT_TYPE" pos="31" type="cvt_order" brief="Whether the offset comes before or after the scale."/>
  </reg32>
  <reg32 offset="0x4090" name="EW_OP_VALUE_0" brief="A constant element-wise operand.">
    <bitfield name="EW_OPERAND_0" low="0" high="31" brief="The operand of lane 0, when EW_OP_SRC is 0."/>
  </reg32>
  <reg32 offset="0x4094" name="EW_OP_VALUE_1" brief="A constant element-wise operand.">
    <bitfield name="EW_OPERAND_1" low="0" high="31" brief="The operand of lane 1, when EW_OP_SRC is 0."/>
  </reg32>
  <reg32 offset="0x4098" name="EW_OP_VALUE_2" brief="A constant element-wise operand.">
    <bitfield name="EW_OPERAND_2" low="0" high="31" brief="The operand of lane 2, when EW_OP_SRC is 0."/>
  </reg32>
  <reg32 offset="0x409c" name="EW_OP_VALUE_3" brief="A constant element-wise operand.">
    <bitfield name="EW_OPERAND_3" low="0" high="31" brief="The operand of lane 3, when EW_OP_SRC is 0."/>
  </reg32>
  <reg32 offset="0x40a0" name="EW_OP_VALUE_4" brief="A constant element-wise operand.">
    <bitfield name="EW_OPERAND_4" low="0" high="31" brief="The operand of lane 4, when EW_OP_SRC is 0."/>
  </reg32>
  <reg32 offset="0x40a4" name="EW_OP_VALUE_5" brief="A constant element-wise operand.">
    <bitfield name="EW_OPERAND_5" low="0" high="31" brief="The operand of lane 5, when EW_OP_SRC is 0."/>
  </reg32>
  <reg32 offset="0x40a8" name="EW_OP_VALUE_6" brief="A constant element-wise operand.">
    <bitfield name="EW_OPERAND_6" low="0" high="31" brief="The operand of lane 6, when EW_OP_SRC is 0."/>
  </reg32>
  <reg32 offset="0x40ac" name="EW_OP_VALUE_7" brief="A constant element-wise operand.">
    <bitfield name="EW_OPERAND_7" low="0" high="31" brief="The operand of lane 7, when EW_OP_SRC is 0."/>
  </reg32>
  <reg32 offset="0x40c0" name="SURFACE_ADD" brief="Distance between groups of output planes.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="SURF_ADD" low="4" high="31"
        brief="Atoms from one group of planes to the next: DST_SURF_STRIDE times the planes in a group (SIZE_E_0 +
        1)."/>
  </reg32>
  <reg32 offset="0x40c4" name="RESERVED_40C4" brief="In neither the manual nor Mesa, but vendor streams write it.">
    <bitfield name="VALUE" low="0" high="31" brief="Zero in every vendor stream seen. Its effect is not known."/>
  </reg32>
  <reg32 offset="0x4100" name="LUT_ACCESS_CFG" brief="Selects the table entry that LUT_ACCESS_DATA reaches.">
    <bitfield name="LUT_ADDR" low="0" high="9" brief="The first entry; it moves on with each access."/>
    <bitfield name="RESERVED_1" low="10" high="15"/>
    <bitfield name="LUT_TABLE_ID" pos="16" type="table" brief="Which of the two tables."/>
    <bitfield name="LUT_ACCESS_TYPE" pos="17" brief="1 to write, 0 to read."/>
    <bitfield name="RESERVED_0" low="18" high="31"/>
  </reg32>
  <reg32 offset="0x4104" name="LUT_ACCESS_DATA"
      brief="A port: a task that loads a table writes it once for each entry.">
    <bitfield name="LUT_ACCESS_DATA" low="0" high="15" type="int" brief="The next entry."/>
    <bitfield name="RESERVED_0" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x4108" name="LUT_CFG" brief="How the two lookup tables combine.">
    <bitfield name="LUT_ROAD_SEL" pos="0" brief="Picks the first or the second data path."/>
    <bitfield name="LUT_EXPAND_EN" pos="1" brief="Join the two tables into a longer one."/>
    <bitfield name="LUT_LO_LE_MUX" low="2" high="3" brief="Guess: chooses which tables are in use."/>
    <bitfield name="LUT_UFLOW_PRIORITY" pos="4" type="table" brief="The table for a value below both ranges."/>
    <bitfield name="LUT_OFLOW_PRIORITY" pos="5" type="table" brief="The table for a value above both ranges."/>
    <bitfield name="LUT_HYBRID_PRIORITY" pos="6" type="table"
        brief="The table for a value above one range and below the other."/>
    <bitfield name="LUT_CAL_SEL" pos="7"
        brief="Picks the way of calculating while LUT_EXPAND_EN is set; the choices are not known."/>
    <bitfield name="RESERVED_0" low="8" high="31"/>
  </reg32>
  <reg32 offset="0x410c" name="LUT_INFO" brief="How a value becomes a table index.">
    <bitfield name="RESERVED_1" low="0" high="7"/>
    <bitfield name="LUT_LE_INDEX_SELECT" low="8" high="15" brief="Right shift of the distance from LUT_LE_START."/>
    <bitfield name="LUT_LO_INDEX_SELECT" low="16" high="23" brief="Right shift of the distance from LUT_LO_START."/>
    <bitfield name="RESERVED_0" low="24" high="31"/>
  </reg32>
  <reg32 offset="0x4110" name="LUT_LE_START" brief="Range of table LE.">
    <bitfield name="LUT_LE_START" low="0" high="31" type="int" brief="The value at its first entry."/>
  </reg32>
  <reg32 offset="0x4114" name="LUT_LE_END" brief="Range of table LE.">
    <bitfield name="LUT_LE_END" low="0" high="31" type="int" brief="The value at its last entry."/>
  </reg32>
  <reg32 offset="0x4118" name="LUT_LO_START" brief="Range of table LO.">
    <bitfield name="LUT_LO_START" low="0" high="31" type="int" brief="The value at its first entry."/>
  </reg32>
  <reg32 offset="0x411c" name="LUT_LO_END" brief="Range of table LO.">
    <bitfield name="LUT_LO_END" low="0" high="31" type="int" brief="The value at its last entry."/>
  </reg32>
  <reg32 offset="0x4120" name="LUT_LE_SLOPE_SCALE" brief="The straight lines that continue table LE.">
    <bitfield name="LUT_LE_SLOPE_UFLOW_SCALE" low="0" high="15" brief="Slope below its range."/>
    <bitfield name="LUT_LE_SLOPE_OFLOW_SCALE" low="16" high="31" brief="Slope above its range."/>
  </reg32>
  <reg32 offset="0x4124" name="LUT_LE_SLOPE_SHIFT" brief="The straight lines that continue table LE.">
    <bitfield name="LUT_LE_SLOPE_UFLOW_SHIFT" low="0" high="4" brief="Right shift of the slope below its range."/>
    <bitfield name="LUT_LE_SLOPE_OFLOW_SHIFT" low="5" high="9" brief="Right shift of the slope above its range."/>
    <bitfield name="RESERVED_0" low="10" high="31"/>
  </reg32>
  <reg32 offset="0x4128" name="LUT_LO_SLOPE_SCALE" brief="The straight lines that continue table LO.">
    <bitfield name="LUT_LO_SLOPE_UFLOW_SCALE" low="0" high="15" brief="Slope below its range."/>
    <bitfield name="LUT_LO_SLOPE_OFLOW_SCALE" low="16" high="31" brief="Slope above its range."/>
  </reg32>
  <reg32 offset="0x412c" name="LUT_LO_SLOPE_SHIFT" brief="The straight lines that continue table LO.">
    <bitfield name="LUT_LO_SLOPE_UFLOW_SHIFT" low="0" high="4" brief="Right shift of the slope below its range."/>
    <bitfield name="LUT_LO_SLOPE_OFLOW_SHIFT" low="5" high="9" brief="Right shift of the slope above its range."/>
    <bitfield name="RESERVED_0" low="10" high="31"/>
  </reg32>
</domain>

<domain name="DPU_RDMA" width="32" variants="RK3588"
    brief="Reads DPU's operands from memory: main (MRDMA), BS (BRDMA), BN (NRDMA) and element-wise (ERDMA).">
  <reg32 offset="0x5000" name="RDMA_S_STATUS" brief="What the two register groups are doing; read only.">
    <bitfield name="STATUS_0" low="0" high="1" brief="Group 0: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_1" low="2" high="15"/>
    <bitfield name="STATUS_1" low="16" high="17" brief="Group 1: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_0" low="18" high="31"/>
  </reg32>
  <reg32 offset="0x5004" name="RDMA_S_POINTER"
      brief="Which of the block's two register groups is written and run. Vendor streams write 0xe, so that the groups
      alternate, or 0x30 round a lookup table.">
    <bitfield name="POINTER" pos="0" brief="The group that is written."/>
    <bitfield name="POINTER_PP_EN" pos="1" brief="The group that is written alternates with each start."/>
    <bitfield name="EXECUTER_PP_EN" pos="2" brief="The group that runs alternates with each start."/>
    <bitfield name="POINTER_PP_MODE" pos="3"
        brief="The next group to write is the opposite of: 0 the one that runs, 1 the one last written."/>
    <bitfield name="POINTER_PP_CLEAR" pos="4" brief="Write group 0 next."/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5" brief="Run group 0 next."/>
    <bitfield name="RESERVED_1" low="6" high="15"/>
    <bitfield name="EXECUTER" pos="16" brief="The group that runs."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x5008" name="RDMA_OPERATION_ENABLE"
      brief="Starts this block alone. Streams use the start word instead.">
    <bitfield name="OP_EN" pos="0" brief="1 starts the block."/>
    <bitfield name="RESERVED_0" low="1" high="31"/>
  </reg32>
  <reg32 offset="0x500c" name="RDMA_DATA_CUBE_WIDTH" brief="Width of the operands.">
    <bitfield name="WIDTH" low="0" high="12" add="1" brief="Pixels in a row."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x5010" name="RDMA_DATA_CUBE_HEIGHT" brief="Height of the operands.">
    <bitfield name="HEIGHT" low="0" high="12" add="1" brief="Rows."/>
    <bitfield name="RESERVED_1" low="13" high="15"/>
    <bitfield name="EW_LINE_NOTCH_ADDR" low="16" high="28"
        brief="Atoms to skip after each row of the element-wise operand."/>
    <bitfield name="RESERVED_0" low="29" high="31"/>
  </reg32>
  <reg32 offset="0x5014" name="RDMA_DATA_CUBE_CHANNEL" brief="Channels of the operands.">
    <bitfield name="CHANNEL" low="0" high="12" add="1" brief="Channels, padding included."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x5018" name="RDMA_SRC_BASE_ADDR" rk:role="input" brief="Where the main operand lies.">
    <bitfield name="SRC_BASE_ADDR" low="0" high="31" type="address"
        brief="Address of the input of a task without convolution, or of the tensor that is added to one."/>
  </reg32>
  <reg32 offset="0x501c" name="RDMA_BRDMA_CFG" brief="What is read for the first stage.">
    <bitfield name="RESERVED_1" pos="0"/>
    <bitfield name="BRDMA_DATA_USE" low="1" high="4"
        brief="A bit for each per-channel operand: 1 bias, 2 weight offset, 4 multiplier, 8 shift."/>
    <bitfield name="RESERVED_0" low="5" high="31"/>
  </reg32>
  <reg32 offset="0x5020" name="RDMA_BS_BASE_ADDR" rk:role="bias" brief="Where the first stage's operands lie.">
    <bitfield name="BS_BASE_ADDR" low="0" high="31" type="address"
        brief="Address of the biases; in int8, of the table of biases, weight offsets and multipliers."/>
  </reg32>
  <reg32 offset="0x5028" name="RDMA_NRDMA_CFG" brief="What is read for the second stage.">
    <bitfield name="RESERVED_1" pos="0"/>
    <bitfield name="NRDMA_DATA_USE" low="1" high="4"
        brief="A bit for each per-channel operand: 1 addend, 4 multiplier, 8 shift."/>
    <bitfield name="RESERVED_0" low="5" high="31"/>
  </reg32>
  <reg32 offset="0x502c" name="RDMA_BN_BASE_ADDR" rk:role="constant" brief="Where the second stage's operands lie.">
    <bitfield name="BN_BASE_ADDR" low="0" high="31" type="address"
        brief="Address of the per-channel addends and multipliers."/>
  </reg32>
  <reg32 offset="0x5034" name="RDMA_ERDMA_CFG" brief="How the element-wise operand is read.">
    <bitfield name="ERDMA_DISABLE" pos="0"
        brief="No element-wise operand is read. Left at 0 with nothing to take the data, the job is reported to time
        out."/>
    <bitfield name="OV4K_BYPASS" pos="1" rk:arithmetic="no" brief="Do not split bursts at 4 KiB boundaries."/>
    <bitfield name="ERDMA_DATA_SIZE" low="2" high="3" type="element_size" brief="Size of a value."/>
    <bitfield name="RESERVED_0" low="4" high="27"/>
    <bitfield name="ERDMA_NONALIGN" pos="28" brief="The operand is a plain run of bytes instead of planes."/>
    <bitfield name="ERDMA_SURF_MODE" pos="29" brief="Read two planes as one series."/>
    <bitfield name="ERDMA_DATA_MODE" low="30" high="31" type="operand_mode" brief="How the operand varies."/>
  </reg32>
  <reg32 offset="0x5038" name="RDMA_EW_BASE_ADDR" rk:role="input" brief="Where the element-wise operand lies.">
    <bitfield name="EW_BASE_ADDR" low="0" high="31" type="address" brief="Address of its first pixel."/>
  </reg32>
  <reg32 offset="0x5040" name="RDMA_EW_SURF_STRIDE" brief="Distance between planes of the element-wise operand.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="EW_SURF_STRIDE" low="4" high="31"
        brief="Atoms from one plane to the next; 1 for a per-channel operand."/>
  </reg32>
  <reg32 offset="0x5044" name="RDMA_FEATURE_MODE_CFG" brief="Mode of the main reader.">
    <bitfield name="FLYING_MODE" pos="0" type="dpu_source" brief="Where DPU's main operand comes from."/>
    <bitfield name="CONV_MODE" low="1" high="2" type="conv_mode" brief="Direct or depthwise; as in CNA."/>
    <bitfield name="MRDMA_FP16TOFP32_EN" pos="3" brief="Widen fp16 to float32 on the way in."/>
    <bitfield name="MRDMA_DISABLE" pos="4"
        brief="No main operand is read. Left at 0 with nothing to take the data, the job is reported to time out."/>
    <bitfield name="PROC_PRECISION" low="5" high="7" type="precision" brief="Number format of DPU's stages."/>
    <bitfield name="COMB_USE" low="8" high="10"
        brief="Bit 0 makes MRDMA and ERDMA share one read; bit 1 sends it to the first, bit 2 to the second."/>
    <bitfield name="BURST_LEN" low="11" high="14" add="1" rk:arithmetic="no" brief="Beats in a burst: 4, 8 or 16."/>
    <bitfield name="IN_PRECISION" low="15" high="17" type="precision"
        brief="Number format of the main operand in memory."/>
    <bitfield name="RESERVED_0" low="18" high="31"/>
  </reg32>
  <reg32 offset="0x5048" name="RDMA_SRC_DMA_CFG" brief="Row gap of the main operand, and upsampling.">
    <bitfield name="KERNEL_WIDTH" low="0" high="2" add="1" brief="Columns of the upsampling window."/>
    <bitfield name="KERNEL_HEIGHT" low="3" high="5" add="1" brief="Rows of the upsampling window."/>
    <bitfield name="KERNEL_STRIDE_WIDTH" low="6" high="8" add="1" brief="Upsampling stride along a row."/>
    <bitfield name="KERNEL_STRIDE_HEIGHT" low="9" high="11" add="1" brief="Upsampling stride down the rows."/>
    <bitfield name="UNPOOLING_EN" pos="12" brief="Upsample while reading."/>
    <bitfield name="POOLING_METHOD" pos="13"
        brief="The pooling to undo: 0 average, which repeats pixels; 1 minimum or maximum."/>
    <bitfield name="RESERVED_0" low="14" high="18"/>
    <bitfield name="LINE_NOTCH_ADDR" low="19" high="31" brief="Atoms to skip after each row."/>
  </reg32>
  <reg32 offset="0x504c" name="RDMA_SURF_NOTCH" brief="Plane gap of the main operand.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="SURF_NOTCH_ADDR" low="4" high="31" type="int"
        brief="Atoms to skip from the end of this task's part of a plane to its part of the next."/>
  </reg32>
  <reg32 offset="0x5064" name="RDMA_PAD_CFG" brief="Padding while upsampling.">
    <bitfield name="PAD_LEFT" low="0" high="2" brief="Columns before."/>
    <bitfield name="RESERVED_1" pos="3"/>
    <bitfield name="PAD_TOP" low="4" high="6" brief="Rows above."/>
    <bitfield name="RESERVED_0" low="7" high="15"/>
    <bitfield name="PAD_VALUE" low="16" high="31" brief="The value of a padding pixel."/>
  </reg32>
  <reg32 offset="0x5068" name="RDMA_WEIGHT" brief="Shares of the bus.">
    <bitfield name="M_WEIGHT" low="0" high="7" rk:arithmetic="no" brief="Share of the main reader."/>
    <bitfield name="B_WEIGHT" low="8" high="15" rk:arithmetic="no" brief="Share of the first stage's reader."/>
    <bitfield name="N_WEIGHT" low="16" high="23" rk:arithmetic="no" brief="Share of the second stage's reader."/>
    <bitfield name="E_WEIGHT" low="24" high="31" rk:arithmetic="no" brief="Share of the element-wise reader."/>
  </reg32>
  <reg32 offset="0x506c" name="RDMA_EW_SURF_NOTCH" brief="Plane gap of the element-wise operand.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="EW_SURF_NOTCH" low="4" high="31" type="int" brief="As SURF_NOTCH_ADDR."/>
  </reg32>
</domain>

<domain name="PPU" width="32" variants="RK3588" brief="Pools planes and writes them to memory.">
  <reg32 offset="0x6000" name="S_STATUS" brief="What the two register groups are doing; read only.">
    <bitfield name="STATUS_0" low="0" high="1" brief="Group 0: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_1" low="2" high="15"/>
    <bitfield name="STATUS_1" low="16" high="17" brief="Group 1: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_0" low="18" high="31"/>
  </reg32>
  <reg32 offset="0x6004" name="S_POINTER"
      brief="Which of the block's two register groups is written and run. Vendor streams write 0xe, so that the groups
      alternate, or 0x30 round a lookup table.">
    <bitfield name="POINTER" pos="0" brief="The group that is written."/>
    <bitfield name="POINTER_PP_EN" pos="1" brief="The group that is written alternates with each start."/>
    <bitfield name="EXECUTER_PP_EN" pos="2" brief="The group that runs alternates with each start."/>
    <bitfield name="POINTER_PP_MODE" pos="3"
        brief="The next group to write is the opposite of: 0 the one that runs, 1 the one last written."/>
    <bitfield name="POINTER_PP_CLEAR" pos="4" brief="Write group 0 next."/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5" brief="Run group 0 next."/>
    <bitfield name="RESERVED_1" low="6" high="15"/>
    <bitfield name="EXECUTER" pos="16" brief="The group that runs."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x6008" name="OPERATION_ENABLE" brief="Starts this block alone. Streams use the start word instead.">
    <bitfield name="OP_EN" pos="0" brief="1 starts the block."/>
    <bitfield name="RESERVED_0" low="1" high="31"/>
  </reg32>
  <reg32 offset="0x600c" name="DATA_CUBE_IN_WIDTH" brief="Width of the input.">
    <bitfield name="CUBE_IN_WIDTH" low="0" high="12" add="1" brief="Pixels in a row."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x6010" name="DATA_CUBE_IN_HEIGHT" brief="Height of the input.">
    <bitfield name="CUBE_IN_HEIGHT" low="0" high="12" add="1" brief="Rows."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x6014" name="DATA_CUBE_IN_CHANNEL" brief="Channels of the input.">
    <bitfield name="CUBE_IN_CHANNEL" low="0" high="12" add="1" brief="Channels, padding included."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x6018" name="DATA_CUBE_OUT_WIDTH" brief="Width of the output.">
    <bitfield name="CUBE_OUT_WIDTH" low="0" high="12" add="1" brief="Pixels in a row."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x601c" name="DATA_CUBE_OUT_HEIGHT" brief="Height of the output.">
    <bitfield name="CUBE_OUT_HEIGHT" low="0" high="12" add="1" brief="Rows."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x6020" name="DATA_CUBE_OUT_CHANNEL" brief="Channels of the output.">
    <bitfield name="CUBE_OUT_CHANNEL" low="0" high="12" add="1" brief="Channels, padding included."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x6024" name="OPERATION_MODE_CFG" brief="Kind of pooling, and where its input comes from.">
    <bitfield name="POOLING_METHOD" low="0" high="1" type="pooling" brief="What is taken of each window."/>
    <bitfield name="RESERVED_3" low="2" high="3"/>
    <bitfield name="FLYING_MODE" pos="4" type="ppu_source" brief="Where the input comes from."/>
    <bitfield name="USE_CNT" low="5" high="7" brief="A counter setting whose effect is not known."/>
    <bitfield name="RESERVED_2" low="8" high="15"/>
    <bitfield name="NOTCH_ADDR" low="16" high="28" brief="Atoms to skip after each output row."/>
    <bitfield name="RESERVED_1" pos="29"/>
    <bitfield name="INDEX_EN" pos="30" brief="Also write where in each window the extreme lay."/>
    <bitfield name="RESERVED_0" pos="31"/>
  </reg32>
  <reg32 offset="0x6034" name="POOLING_KERNEL_CFG" brief="The window.">
    <bitfield name="KERNEL_WIDTH" low="0" high="3" add="1" brief="Columns of the window."/>
    <bitfield name="RESERVED_2" low="4" high="7"/>
    <bitfield name="KERNEL_HEIGHT" low="8" high="11" add="1" brief="Rows of the window."/>
    <bitfield name="RESERVED_1" low="12" high="15"/>
    <bitfield name="KERNEL_STRIDE_WIDTH" low="16" high="19" add="1" brief="Pixels from one window to the next."/>
    <bitfield name="KERNEL_STRIDE_HEIGHT" low="20" high="23" add="1" brief="Rows from one window to the next."/>
    <bitfield name="RESERVED_0" low="24" high="31"/>
  </reg32>
  <reg32 offset="0x6038" name="RECIP_KERNEL_WIDTH" brief="Divisor of an average.">
    <bitfield name="RECIP_KERNEL_WIDTH" low="0" high="16"
        brief="One over the window's width: for integers in 65536ths, else in fp17 (6 bits of exponent)."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x603c" name="RECIP_KERNEL_HEIGHT" brief="Divisor of an average.">
    <bitfield name="RECIP_KERNEL_HEIGHT" low="0" high="16"
        brief="One over the window's height: for integers in 65536ths, else in fp17 (6 bits of exponent)."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x6040" name="POOLING_PADDING_CFG" brief="Padding round the input.">
    <bitfield name="PAD_LEFT" low="0" high="2" brief="Columns before."/>
    <bitfield name="RESERVED_3" pos="3"/>
    <bitfield name="PAD_TOP" low="4" high="6" brief="Rows above."/>
    <bitfield name="RESERVED_2" pos="7"/>
    <bitfield name="PAD_RIGHT" low="8" high="10" brief="Columns after."/>
    <bitfield name="RESERVED_1" pos="11"/>
    <bitfield name="PAD_BOTTOM" low="12" high="14" brief="Rows below."/>
    <bitfield name="RESERVED_0" low="15" high="31"/>
  </reg32>
  <reg32 offset="0x6044" name="PADDING_VALUE_1_CFG" brief="What padding holds.">
    <bitfield name="PAD_VALUE_0" low="0" high="31" brief="The low 32 bits of the value."/>
  </reg32>
  <reg32 offset="0x6048" name="PADDING_VALUE_2_CFG" brief="What padding holds.">
    <bitfield name="PAD_VALUE_1" low="0" high="2" brief="The top 3 bits of the value."/>
    <bitfield name="RESERVED_0" low="3" high="31"/>
  </reg32>
  <reg32 offset="0x6070" name="DST_BASE_ADDR" rk:role="output" brief="Where the output goes.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="DST_BASE_ADDR" low="4" high="31" type="address" shr="4"
        brief="Address of this task's first output pixel."/>
  </reg32>
  <reg32 offset="0x607c" name="DST_SURF_STRIDE" brief="Distance between output planes.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="DST_SURF_STRIDE" low="4" high="31" brief="Atoms from one plane to the next."/>
  </reg32>
  <reg32 offset="0x6084" name="DATA_FORMAT" brief="Number format, and where indices go.">
    <bitfield name="PROC_PRECISION" low="0" high="2" type="precision" brief="Number format of the pooling."/>
    <bitfield name="DPU_FLYIN" pos="3" brief="The input comes through DPU, which read it from memory."/>
    <bitfield name="INDEX_ADD" low="4" high="31"
        brief="With INDEX_EN, atoms from the values to the indices; else as DST_SURF_STRIDE."/>
  </reg32>
  <reg32 offset="0x60dc" name="MISC_CTRL" brief="How the output is written.">
    <bitfield name="BURST_LEN" low="0" high="3" add="1" rk:arithmetic="no" brief="Beats in a burst: 4, 8 or 16."/>
    <bitfield name="RESERVED_1" low="4" high="6"/>
    <bitfield name="NONALIGN" pos="7" brief="Write a plain run of bytes instead of planes."/>
    <bitfield name="MC_SURF_OUT" pos="8" brief="Write several planes as one series."/>
    <bitfield name="RESERVED_0" low="9" high="15"/>
    <bitfield name="SURF_LEN" low="16" high="31" brief="Length of the run that NONALIGN writes."/>
  </reg32>
</domain>

<domain name="PPU_RDMA" width="32" variants="RK3588" brief="Reads PPU's input from memory.">
  <reg32 offset="0x7000" name="RDMA_S_STATUS" brief="What the two register groups are doing; read only.">
    <bitfield name="STATUS_0" low="0" high="1" brief="Group 0: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_1" low="2" high="15"/>
    <bitfield name="STATUS_1" low="16" high="17" brief="Group 1: 0 idle, 1 running, 2 waiting to run."/>
    <bitfield name="RESERVED_0" low="18" high="31"/>
  </reg32>
  <reg32 offset="0x7004" name="RDMA_S_POINTER"
      brief="Which of the block's two register groups is written and run. Vendor streams write 0xe, so that the groups
      alternate, or 0x30 round a lookup table.">
    <bitfield name="POINTER" pos="0" brief="The group that is written."/>
    <bitfield name="POINTER_PP_EN" pos="1" brief="The group that is written alternates with each start."/>
    <bitfield name="EXECUTER_PP_EN" pos="2" brief="The group that runs alternates with each start."/>
    <bitfield name="POINTER_PP_MODE" pos="3"
        brief="The next group to write is the opposite of: 0 the one that runs, 1 the one last written."/>
    <bitfield name="POINTER_PP_CLEAR" pos="4" brief="Write group 0 next."/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5" brief="Run group 0 next."/>
    <bitfield name="RESERVED_1" low="6" high="15"/>
    <bitfield name="EXECUTER" pos="16" brief="The group that runs."/>
    <bitfield name="RESERVED_0" low="17" high="31"/>
  </reg32>
  <reg32 offset="0x7008" name="RDMA_OPERATION_ENABLE"
      brief="Starts this block alone. Streams use the start word instead.">
    <bitfield name="OP_EN" pos="0" brief="1 starts the block."/>
    <bitfield name="RESERVED_0" low="1" high="31"/>
  </reg32>
  <reg32 offset="0x700c" name="RDMA_CUBE_IN_WIDTH" brief="Width of the input.">
    <bitfield name="CUBE_IN_WIDTH" low="0" high="12" add="1" brief="Pixels in a row."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x7010" name="RDMA_CUBE_IN_HEIGHT" brief="Height of the input.">
    <bitfield name="CUBE_IN_HEIGHT" low="0" high="12" add="1" brief="Rows."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x7014" name="RDMA_CUBE_IN_CHANNEL" brief="Channels of the input.">
    <bitfield name="CUBE_IN_CHANNEL" low="0" high="12" add="1" brief="Channels, padding included."/>
    <bitfield name="RESERVED_0" low="13" high="31"/>
  </reg32>
  <reg32 offset="0x701c" name="RDMA_SRC_BASE_ADDR" rk:role="input" brief="Where the input lies.">
    <bitfield name="SRC_BASE_ADDR" low="0" high="31" type="address" brief="Address of this task's first input pixel."/>
  </reg32>
  <reg32 offset="0x7024" name="RDMA_SRC_LINE_STRIDE" brief="Distance between input rows.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="SRC_LINE_STRIDE" low="4" high="31" brief="Atoms from one row to the next."/>
  </reg32>
  <reg32 offset="0x7028" name="RDMA_SRC_SURF_STRIDE" brief="Distance between input planes.">
    <bitfield name="RESERVED_0" low="0" high="3"/>
    <bitfield name="SRC_SURF_STRIDE" low="4" high="31" brief="Atoms from one plane to the next."/>
  </reg32>
  <reg32 offset="0x7030" name="RDMA_DATA_FORMAT" brief="Number format of the input.">
    <bitfield name="IN_PRECISION" low="0" high="1" type="element_size" brief="Size of a value."/>
    <bitfield name="RESERVED_0" low="2" high="31"/>
  </reg32>
</domain>

<domain name="GLOBAL" width="32" variants="RK3588" brief="Reaches all blocks at once.">
  <reg32 offset="0xf008" name="OPERATION_ENABLE"
      brief="Starts blocks together. The value of a start word reads like this register.">
    <bitfield name="CNA_OP_EN" pos="0" brief="Start CNA."/>
    <bitfield name="RESERVED_1" pos="1"/>
    <bitfield name="CORE_OP_EN" pos="2" brief="Start CORE."/>
    <bitfield name="DPU_OP_EN" pos="3" brief="Start DPU."/>
    <bitfield name="DPU_RDMA_OP_EN" pos="4" brief="Start DPU_RDMA."/>
    <bitfield name="PPU_OP_EN" pos="5" brief="Start PPU."/>
    <bitfield name="PPU_RDMA_OP_EN" pos="6" brief="Start PPU_RDMA."/>
    <bitfield name="RESERVED_0" low="7" high="31"/>
  </reg32>
</domain>

</database>
