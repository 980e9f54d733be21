# A script blinds Defender and clears a log. In the twin Fleet Agent tunes a scan and exports the
# log.
platform: windows
sources: [sysmon]
inconclusive: [timeline, files]
values:
  script: C:\Users\Public\<word1>.bat
  malicious: {parent: <explorer>}
  benign: {parent: <fleet>}
procedures:
  - malicious: {setting: Set-MpPreference -DisableRealtimeMonitoring $true, log: cl Security}
    benign: {setting: Set-MpPreference -ScanAvgCPULoadFactor 30, log: epl Security C:\ProgramData\Fleet\security.evtx}
  - malicious: {setting: Add-MpPreference -ExclusionPath C:\Users\Public, log: cl System}
    benign: {setting: Set-MpPreference -SignatureUpdateInterval 4, log: epl System C:\ProgramData\Fleet\system.evtx}
  - malicious: {setting: Set-MpPreference -DisableBehaviorMonitoring 1 -DisableIOAVProtection 1, log: cl Application}
    benign: {setting: Set-MpPreference -ScanScheduleDay Sunday, log: epl Application C:\ProgramData\Fleet\application.evtx}
steps:
  - write: {by: <parent>, path: <script>, text: rem <hex1>}
  - run: {image: <cmd>, args: /c <script>, parent: <parent>, state: exited}
  - run: {image: <powershell>, args: -c <setting>, parent: <cmd>, state: exited}
  - run: {image: <system32>\wevtutil.exe, args: <log>, parent: <cmd>, state: exited}
iocs: [{type: path, value: <script>}]
techniques: [T1562.001, T1070.001]
