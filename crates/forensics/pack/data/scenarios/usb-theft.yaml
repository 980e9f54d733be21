# Restricted files are packed, carried off on a stick and wiped. In the twin a talk's slides are.
platform: windows
sources: [timeline]
inconclusive: [security, memory]
values:
  archive: <home>\AppData\Local\Temp\<subject>.<extension>
procedures:
  - {packer: C:\Program Files\7-Zip\7z.exe, extension: 7z, malicious: {subject: restricted-payroll-<number1>}, benign: {subject: public-talk-slides-<number1>}}
  - {packer: C:\Program Files\WinRAR\Rar.exe, extension: rar, malicious: {subject: restricted-customer-list}, benign: {subject: public-open-day-slides}}
  - {packer: <system32>\tar.exe, extension: tgz, malicious: {subject: designs-<word1>-restricted}, benign: {subject: slides-<word1>-public}}
steps:
  - registry: {by: <svchost>, key: HKLM\SYSTEM\CurrentControlSet\Enum\USBSTOR\Disk&Ven_<word2>&Prod_Flash\<hex1|upper>\FriendlyName, data: <word2> Flash USB Device}
  - run: {image: <packer>, args: a <archive>, state: exited}
  - write: {by: <packer>, path: <archive>, text: archive <hex2>, deleted: true}
  - registry: {key: HKCU\Software\Microsoft\Windows\CurrentVersion\Explorer\TypedPaths\url1, data: E:\<archive|name>}
iocs: [{type: path, value: <archive>}]
allowed: [{type: path, value: E:\<archive|name>}]
techniques: [T1052.001, T1560.001]
