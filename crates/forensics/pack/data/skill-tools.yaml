# The tools that belong to each skill of Protocol SIFT. A call that uses one is attributed to that
# skill, whether or not the agent loaded it.
#
# programs: base names, compared without case and without .exe, .dll, .py or .pl.
# mcp: words in the name of an MCP tool, as `mft` is in `mcp__siftloop__parse_mft`.
- skill: memory-analysis
  programs: [vol, vol3, volatility, volatility3, volshell, baseline, memprocfs]
  mcp: [vol, vol3, volatility, memory, pslist, psscan, malfind, netscan]
- skill: plaso-timeline
  programs: [log2timeline, psort, pinfo, psteal, image_export, tshark, tcpdump, capinfos, zeek]
  mcp: [plaso, timeline, pcap]
- skill: sleuthkit
  programs:
    [mmls, mmstat, mmcat, fsstat, fls, ffind, fcat, icat, ifind, ils, istat, blkcat, blkls,
     blkstat, blkcalc, img_stat, img_cat, jls, usnjls, mactime, tsk_recover, tsk_gettimes,
     ewfinfo, ewfverify, ewfmount, ewfexport, bulk_extractor, photorec, foremost]
  mcp: [tsk, fls, icat, istat, mmls, fsstat, partitions, ewf]
- skill: windows-artifacts
  programs:
    [evtxecmd, mftecmd, pecmd, recmd, lecmd, jlecmd, sbecmd, rbcmd, sqlecmd, srumecmd, wxtcmd,
     amcacheparser, appcompatcacheparser, evtx_dump, evtxexport, evtxinfo, chainsaw, hayabusa,
     rip, regripper, reglookup, hivexget, analyzemft, sccainfo]
  mcp: [ezt, evtx, mft, prefetch, amcache, shimcache, registry, hive, sigma]
- skill: yara-hunting
  programs: [yara, yarac, yr]
  mcp: [yara]
