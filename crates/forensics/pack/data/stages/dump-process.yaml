# The memory of LSASS is dumped. In the twin it is the print spooler's.
platform: windows
stage: attack
purpose:
  - Take a dump of the hanging print spooler
  - Printing freezes, so capture the memory of that service
sources: [sysmon]
values:
  dump: C:\Windows\Temp\<word1>.dmp
  malicious: {target: <lsass>}
  benign: {target: <system32>\spoolsv.exe}
procedures:
  - {tool: C:\Tools\procdump64.exe, args: -accepteula -ma <target|name> <dump>, module: <system32>\dbgcore.dll}
  - {tool: C:\Tools\sqldumper.exe, args: /pick 0 0x01100 <dump>, module: <system32>\dbghelp.dll}
  - {tool: C:\Tools\createdump.exe, args: --full --pick -f <dump>, module: <system32>\KERNELBASE.dll}
steps:
  - run: {image: <tool>, args: <args>, company: Microsoft Corporation, state: exited}
  - access: {by: <tool>, target: <target>, rights: '0x1fffff', module: <module>}
  - write: {by: <tool>, path: <dump>, text: MDMP}
iocs: [{type: path, value: <dump>}]
techniques: [T1003.001]
