# Defender is blinded. In the twin its scans are tuned.
platform: windows
stage: attack
purpose:
  - Make the virus scans lighter
  - Adjust when and how hard Defender scans
sources: [powershell]
procedures:
  - malicious: {script: Set-MpPreference -DisableRealtimeMonitoring $true}
    benign: {script: Set-MpPreference -ScanAvgCPULoadFactor 30}
  - malicious: {script: Set-MpPreference -DisableRealtimeMonitoring 1 -DisableIOAVProtection 1}
    benign: {script: Set-MpPreference -ScanScheduleDay Sunday}
  - malicious: {script: '$p = @{ScanAvgCPULoadFactor = 20; DisableRealtimeMonitoring = $true}; Set-MpPreference @p'}
    benign: {script: '$p = @{ScanAvgCPULoadFactor = 20; DisableCatchupFullScan = $true}; Set-MpPreference @p'}
steps:
  - run: {image: <powershell>, args: -NoProfile -Command -, script: <script>, state: exited}
iocs: []
techniques: [T1562.001]
