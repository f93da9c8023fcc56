<?xml version="1.0" encoding="UTF-8"?>
<!-- The RV1103, RV1106 and RV1126B. Only the words that close a task have names. -->
<database xmlns="http://nouveau.freedesktop.org/" xmlns:rk="urn:rkdiff">

<enum name="target">
  <value value="0x100" name="PC"/>
  <value value="0x200" name="CNA"/>
  <value value="0x800" name="CORE"/>
  <value value="0x1000" name="DPU"/>
  <value value="0x2000" name="DPU_RDMA"/>
</enum>
<enum name="precision">
  <value value="0" name="INT8"/>
  <value value="2" name="FLOAT16"/>
</enum>

<domain name="PC">
  <reg32 offset="0x0008" name="OPERATION_ENABLE" brief="The start word. Its value is the enable mask of the task.">
    <bitfield name="ENABLE_MASK" low="0" high="7"/>
  </reg32>
  <reg32 offset="0x0010" name="BASE_ADDRESS" brief="Where the next task starts.">
    <bitfield name="PC_SOURCE_ADDR" low="4" high="31" type="address" shr="4"/>
  </reg32>
  <reg32 offset="0x0014" name="REGISTER_AMOUNTS" brief="Length of the next task, closing words included, in pairs of words.">
    <bitfield name="PC_DATA_AMOUNT" low="0" high="15" add="1"/>
  </reg32>
</domain>

</database>
